"""What a rehearsed start printed. It holds an access token and may quote secrets, so only names leave here."""

import re

from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import Outcome

_ADDRESS = re.compile(r"^dsh web: (https?)://[^\s/]*:(\d+)", re.MULTILINE)
_READY = re.compile(r"^closeout-probe ready (\S+)", re.MULTILINE)
_LOADING = re.compile(r"^closeout-probe loading (.*)", re.MULTILINE)
_TROUBLE = re.compile(
    r'^(?:dsh: (?:skipping profile bundle|disabling profile plugin row) "([^"]+)"|(\S+) \(.+?\): )', re.MULTILINE
)
_NAMED = re.compile(
    r'loader entry (?:id: )?([^\s:]+)|bundle "([^"]+)"|Package: (\S+)|'
    r"node_modules[/\\]((?:@[\w.-]+[/\\])?[\w.-]+)|^(\S+) \(|^(\S+): pending",
    re.MULTILINE,
)


def address(output: str) -> tuple[str, int] | None:
    match = _ADDRESS.search(output)
    return (match[1], int(match[2])) if match else None


def has_loaded(output: str) -> bool:
    return bool(_READY.search(output))


def port_was_taken(output: str) -> bool:
    return "EADDRINUSE" in output


def _culprit(names: list[str], found: Examination) -> str | None:
    return next((found.owners[name] for name in names if name in found.owners), None)


def judge(output: str, is_up: bool, found: Examination) -> tuple[Outcome, str | None]:
    """The outcome, and the user's plugin that is to blame."""
    if not is_up:
        named = [name.replace("\\", "/") for groups in _NAMED.findall(output) for name in groups if name]
        stuck = next(reversed(_LOADING.findall(output)), "").split()
        return Outcome.FAILS, _culprit(named + stuck, found)
    trouble = [
        name
        for groups in _TROUBLE.findall(output)
        for name in groups
        if name and name not in found.release.survey.inactive
    ]
    if "no-tools" in _READY.findall(output):
        return Outcome.NO_TOOLS, None
    # DSH says nothing when it makes a missing manifest anew, or when one row takes another's place.
    is_silently_lost = any(fault.kind in ("manifest-missing", "row-id") for fault in found.faults)
    return Outcome.DEGRADED if trouble or is_silently_lost else Outcome.BOOTS, _culprit(trouble, found)

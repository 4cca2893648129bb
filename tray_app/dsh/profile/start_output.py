"""What a rehearsed start printed. It holds an access token and may quote secrets, so nothing leaves unmasked."""

import re

from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartOutcome
from tray_app.model.secrets import mask_prose
from tray_app.model.text import shortened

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


_NOISE = re.compile(
    r"closeout-probe|at |dsh web: |Node\.js v|[\^{}\]]|\[cause\]|\.\.\. \d|file://|\(Use `|throw |\(node:"
)
_ERROR = re.compile(r"\b\w*(Error|Exception)\b.*:|\): ")
_WRAPPING = re.compile(r".*failed to (apply|import) loader entry \S+ \(.*?\): |^\S+ \(.*?\): ")


def address(output: str) -> tuple[str, int] | None:
    match = _ADDRESS.search(output)
    return (match[1], int(match[2])) if match else None


def has_loaded(output: str) -> bool:
    return bool(_READY.search(output))


def port_was_taken(output: str) -> bool:
    return "EADDRINUSE" in output


def _culprit(names: list[str], found: Examination) -> str | None:
    return next((found.owners[name] for name in names if name in found.owners), None)


def judge(output: str, is_up: bool, found: Examination) -> tuple[StartOutcome, str | None]:
    """The outcome, and the user's plugin that is to blame."""
    if not is_up:
        named = [name.replace("\\", "/") for groups in _NAMED.findall(output) for name in groups if name]
        stuck = next(reversed(_LOADING.findall(output)), "").split()
        return StartOutcome.FAILS, _culprit(named + stuck, found)
    trouble = [
        name
        for groups in _TROUBLE.findall(output)
        for name in groups
        if name and name not in found.release.survey.inactive
    ]
    if "no-tools" in _READY.findall(output):
        return StartOutcome.NO_TOOLS, None
    # DSH says nothing when it makes a missing manifest anew, or when one row takes another's place.
    is_silently_lost = any(fault.kind in ("manifest-missing", "row-id") for fault in found.faults)
    return StartOutcome.DEGRADED if trouble or is_silently_lost else StartOutcome.BOOTS, _culprit(trouble, found)


def last_words(output: str, culprit: str | None, found: Examination) -> str:
    """What the culprit, or else DSH, said last about it."""
    names = [name for name, owner in found.owners.items() if owner == culprit]
    stock = found.release.survey.inactive
    lines = [line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", output).splitlines()]
    lines = [line[:2000] for line in lines if line and not _NOISE.match(line)]
    told = []
    is_stock = False
    for line in lines:  # DSH 0.2 lists the rows that fail in every start among the others
        first = line.split()[0]
        is_stock = first in stock or (is_stock and bool(re.match(r"Package:|failed to import|\w*Error", line)))
        if not is_stock:
            told.append(line)
    errors = [line for line in told if _ERROR.search(line)]
    own = [line for line in errors if any(name in line for name in names)]
    said = next(iter(own or errors), None) or next(reversed(told), "")
    return shortened(mask_prose(_WRAPPING.sub("", said)), 300)

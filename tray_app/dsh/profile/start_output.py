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
    """Returns the scheme and the port that DSH said it serves on."""
    match = _ADDRESS.search(output)
    return (match[1], int(match[2])) if match else None


def has_loaded(output: str) -> bool:
    return bool(_READY.search(output))


def port_was_taken(output: str) -> bool:
    return "EADDRINUSE" in output


def _captured(pattern: re.Pattern[str], output: str) -> list[str]:
    """Returns the text of every group that took part in a match."""
    names: list[str] = []
    for match in pattern.finditer(output):
        names += filter(None, match.groups())
    return names


def _culprit(names: list[str], examination: Examination) -> str | None:
    """Returns the user's plugin that owns the first of these names."""
    for name in names:
        if name in examination.owners:
            return examination.owners[name]
    return None


def judge(output: str, is_up: bool, examination: Examination) -> tuple[StartOutcome, str | None]:
    """Returns the outcome of a rehearsed start, and the user's plugin that is to blame."""
    if not is_up:
        suspects = [name.replace("\\", "/") for name in _captured(_NAMED, output)]
        loading_reports = _LOADING.findall(output)
        if loading_reports:
            suspects += loading_reports[-1].split()
        return StartOutcome.FAILS, _culprit(suspects, examination)
    if "no-tools" in _READY.findall(output):
        return StartOutcome.NO_TOOLS, None
    failed = [name for name in _captured(_TROUBLE, output) if name not in examination.release.survey.inactive]
    # DSH says nothing when it makes a missing manifest anew, or when one row takes another's place.
    is_silently_lost = any(fault.kind in ("manifest-missing", "row-id") for fault in examination.faults)
    outcome = StartOutcome.DEGRADED if failed or is_silently_lost else StartOutcome.BOOTS
    return outcome, _culprit(failed, examination)


def _relevant_lines(output: str, always_failing: frozenset[str]) -> list[str]:
    """Drops colours, stack traces, and what DSH 0.2 says about the rows that fail in every start."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", output).splitlines()]
    lines = [line[:2000] for line in lines if line and not _NOISE.match(line)]
    relevant = []
    is_skipping = False
    for line in lines:
        is_continuation = bool(re.match(r"Package:|failed to import|\w*Error", line))
        is_skipping = line.split()[0] in always_failing or (is_skipping and is_continuation)
        if not is_skipping:
            relevant.append(line)
    return relevant


def error_summary(output: str, culprit: str | None, examination: Examination) -> str:
    """Returns the line that best explains a failed start, with secrets masked.

    That is the first error that names the culprit, or else the first error, or else the last line.
    """
    names = [name for name, owner in examination.owners.items() if owner == culprit]
    lines = _relevant_lines(output, examination.release.survey.inactive)
    errors = [line for line in lines if _ERROR.search(line)]
    culprits_errors = [line for line in errors if any(name in line for name in names)]
    if culprits_errors:
        best = culprits_errors[0]
    elif errors:
        best = errors[0]
    else:
        best = lines[-1] if lines else ""
    return shortened(mask_prose(_WRAPPING.sub("", best)), 300)

"""What a rehearsed start printed. It holds an access token and may quote secrets, so nothing leaves unmasked."""

import contextlib
import re
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from tray_app.dsh.profile.examination import Examination
from tray_app.model.secrets import mask_prose
from tray_app.model.text import shortened

_ADDRESS = re.compile(r"^dsh web: (https?)://[^\s/]*:(\d+)", re.MULTILINE)
_READY = re.compile(r"^closeout-probe ready (\S+)", re.MULTILINE)
_LOADING = re.compile(r"^closeout-probe loading (.*)", re.MULTILINE)
_REPORT = re.compile(r"^closeout-probe report (.*)", re.MULTILINE)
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


def without_conversation(output: str) -> str:
    """Once the probe has loaded a real session, DSH's output may quote it. Then only the probe's reports count."""
    before, _, after = output.partition("\ncloseout-probe reopening\n")
    return "\n".join([before, *(report[0] for report in _REPORT.finditer(after))])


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


def owner_of(names: Iterable[str], examination: Examination) -> str | None:
    """Returns the user's plugin that owns the first of these names."""
    for name in names:
        if name in examination.owners:
            return examination.owners[name]
    return None


def suspect_of_failed_start(output: str, examination: Examination) -> str | None:
    """Returns the plugin that DSH named as it gave up, or else the one that was still loading."""
    names = [name.replace("\\", "/") for name in _captured(_NAMED, output)]
    loading_reports = _LOADING.findall(output)
    if loading_reports:
        names += loading_reports[-1].split()
    return owner_of(names, examination)


def tools_work(output: str) -> bool:
    return "no-tools" not in _READY.findall(output)


def rows_in_trouble(output: str) -> list[str]:
    """Returns the rows and bundles that DSH said it carries on without."""
    return _captured(_TROUBLE, output)


class FailedPart(Struct, frozen=True):
    row: str
    name: str
    error: str


class _Use(Struct, frozen=True):
    name: str
    error: str


class _Report(Struct):
    """One line of the probe. Each has one of these fields."""

    login: str | None = None
    use: _Use | None = None
    done: bool = False
    page: str | None = None
    presets: dict[str, str] | None = None
    providers: tuple[str, ...] | None = None
    failed: FailedPart | None = None


class ProbeReports(Struct):
    """What the probe has reported so far. An error is empty if all went well, and None if nothing is known yet."""

    login: str | None = None
    use_errors: dict[str, str] = {}  # in order: session, turn, history, earlier. One that was not tried is missing.
    is_done: bool = False
    page_error: str | None = None
    preset_errors: dict[str, str] | None = None
    providers: tuple[str, ...] | None = None
    failed_parts: list[FailedPart] = []

    def add(self, report: _Report) -> None:
        if report.login is not None:
            self.login = report.login
        if report.use:
            self.use_errors[report.use.name] = _comparable(report.use.error)
        self.is_done |= report.done
        if report.page is not None:
            self.page_error = report.page
        if report.presets is not None:
            self.preset_errors = report.presets
        if report.providers is not None:
            self.providers = report.providers
        if report.failed:
            self.failed_parts.append(report.failed)


def probe_reports(output: str) -> ProbeReports:
    reports = ProbeReports()
    for line in _REPORT.findall(output):
        with contextlib.suppress(msgspec.DecodeError):  # The last line may not be complete yet.
            reports.add(msgspec.json.decode(line, type=_Report))
    return reports


def _comparable(error: str) -> str:
    """Returns an error without the ids and folders that differ in each attempt."""
    cause = re.sub(r'^(RemoteError: |Error: )?(failed to create session "[^"]*": )?', "", error)
    return masked(re.sub(r"\S*rehearsal-\w{8}|session-[\da-f-]{36}", "…", cause))


def masked(error: str) -> str:
    """Returns an error as one short line without secrets."""
    return shortened(mask_prose(" ".join(error[:2000].split())), 300)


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
    return masked(_WRAPPING.sub("", best))

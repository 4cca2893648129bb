"""What the service hands to a page or a listing, beside reports."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Generic, Literal, TypeVar

from msgspec import Meta, Struct

from tray_app.model.actions import Action, AnyAction, LineCounts, Plan, Tag
from tray_app.model.details import Details, TrialDetails
from tray_app.model.findings import Finding
from tray_app.model.reports import ProfileReport, SessionReport, Standing, Verdict
from tray_app.model.settings import Settings
from tray_app.model.text import BRIEF, Message, first_few, msg, plural, shortened, verbatim

T = TypeVar("T")


class Listed(Struct, Generic[T], frozen=True):
    """One check's part of the app report."""

    findings: tuple[Finding, ...]
    items: list[T]


class SessionEntry(Struct, frozen=True):
    id: str
    name: Message
    written_at: float
    is_open: bool = False  # running, unfinished or blocked
    is_archived: bool = False


class WorkspaceEntry(Struct, frozen=True):
    path: Path
    title: str
    count: int  # the number of its top-level sessions
    written_at: float | None
    newest: tuple[SessionEntry, ...] = ()


class DocumentPlan(Plan, frozen=True, kw_only=True):
    """The plan to write a handoff or a report. The user may edit the text and the path before it is run."""

    kind: str  # "handoff" or "report"
    text: str
    path: Path | None
    root: Path


class AtRisk(Struct, frozen=True):
    """A piece of a session's work that is not saved yet."""

    name: Message
    where: Message
    path: Path | None = None
    line_counts: LineCounts | None = None
    diff: str = ""


class LastWords(Struct, frozen=True):
    """The start of a session's last request and of the answer to it, with secrets masked."""

    request: str = ""
    answer: str = ""


class SessionOffers(Struct, frozen=True):
    """The actions that can be offered for one session."""

    open: AnyAction | None
    archive: AnyAction | None
    save: AnyAction | None
    handoff: AnyAction | None
    resume: AnyAction | None
    repair: AnyAction | None
    delete: AnyAction | None
    delete_anyway: AnyAction | None  # where its check stands in the way, as when its workspace is gone
    at_risk: list[AtRisk] = []
    handoff_file: Path | None = None
    last_words: LastWords = LastWords()
    is_loaded: bool = False


class SessionView(Struct, frozen=True):
    report: SessionReport
    closing_report: Action[DocumentPlan]
    has_gates: bool
    runs_gates: bool
    handoff: Action[DocumentPlan]
    by_agent: AnyAction


class SavedState(Details, frozen=True):
    id: str
    taken_at: float
    reason: str
    text: Message


class SavedStates(Details, frozen=True):
    snapshots: list[SavedState]
    skipped: list[Message]


class StateRow(Struct, frozen=True):
    """One saved state of a profile, as the startup page lists it."""

    taken_at: float
    starts: bool | None
    reason: Message
    changes: tuple[Message, ...]  # since the state before it
    restore: AnyAction | None  # None for the present state


class StartupView(Struct, frozen=True):
    report: ProfileReport
    rehearse: AnyAction | None = None
    ways_back: tuple[AnyAction, ...] = ()  # ways to undo a change, other than restoring a saved state
    states: tuple[StateRow, ...] = ()
    ask_agent: AnyAction | None = None
    file_at_fault: Path | None = None


class PluginDetails(Details, frozen=True):
    """A plugin that is installed in a profile."""

    name: str
    version: str
    enabled: bool
    failing: bool
    profile: Path

    @property
    def state_text(self) -> Message:
        if not self.enabled:
            return msg("Disabled")
        return msg("Fails") if self.failing else msg("Enabled")


class Suggestion(Details, frozen=True):
    name: str
    version: str
    description: str
    publisher: str = ""
    date: str = ""
    installed: bool = False


class Suggestions(Struct, frozen=True):
    plugins: list[Suggestion]
    problem: Message | None = None  # installed plugins are found even then


class RequestDetails(Details, frozen=True):
    spec: str
    session: str | None


class TrialsDetails(Details, frozen=True):
    trials: list[TrialDetails]
    requests: list[RequestDetails]
    skipped: list[Message]


class TrialEntry(Struct, frozen=True):
    """A plugin on trial, or a request for one, with what can be done about it."""

    name: str
    version: str
    state: Message
    session: Message | None
    discard: AnyAction
    review: AnyAction | None = None
    start: AnyAction | None = None
    keep: AnyAction | None = None


class Part(StrEnum):
    COMPANION = "companion"
    SKILL = "skill"
    AUTOSTART = "autostart"


class PartStatus(Details, frozen=True):
    """Whether the companion or the skill is installed and up to date."""

    installed: bool
    current: bool
    path: Path


class AutostartStatus(Details, frozen=True):
    enabled: bool
    installed: bool
    path: str


class Setup(Struct, frozen=True):
    """All that the settings page shows and saves."""

    settings: Settings
    home: Path
    parts: frozenset[Part]  # those that are set up
    has_home: bool = True


class SessionRow(Details, frozen=True, kw_only=True):
    id: str
    title: str | None
    cwd: str | None
    last: int
    size: int
    archived: bool
    verdict: Verdict | None = None
    standing: Standing | None = None
    status: Message | None = None  # the verdict in a word or two
    complete: bool = False
    reopens: bool | None  # None where its log cannot be read

    @property
    def name(self) -> str:
        return self.title or self.id.removeprefix("session-")[:8]


class SessionList(Details, frozen=True):
    sessions: list[SessionRow]
    skipped: list[Message]


class BinRow(Details, frozen=True):
    id: str
    title: str | None
    cwd: str | None
    reason: str
    at: int
    path: Path
    interrupted: bool = False  # its move was cut off; the next delete, restore or emptying of the bin finishes it

    @property
    def reason_text(self) -> Message:
        if self.interrupted:
            return msg("Its move was interrupted")
        return {
            "deleted": msg("Deleted"),
            "repaired": msg("Before its repair"),
            "replaced": msg("After its repair"),
            "stray": msg("Moved aside"),
            "trial": msg("Left by a trial plugin"),
        }[self.reason]


class BinListing(Details, frozen=True):
    bin: list[BinRow]
    skipped: list[Message]  # what is damaged or not recognised


def session_titles(titles: Sequence[str]) -> Message | None:
    """Names a few sessions in one short line."""
    named = tuple(shortened(title, BRIEF) for title in titles if title)
    if len(named) > 2:
        return msg("{names} and {count} more", names=named[:2], count=len(named) - 2)
    return verbatim(named) if named else None


class SavedRow(Details, frozen=True, kw_only=True):
    """A local save, a pushed branch, or a save together with its push."""

    id: str
    title: str
    repo: Path
    branch: str | None
    commit: str
    at: int
    files: list[str]
    pushed: bool
    merged: bool
    local: bool  # Closeout's own store has it.
    sessions: list[str]
    computer: str | None = None  # the other computer that pushed it
    left_out: int = 0  # how many files its push did not send
    left_out_files: tuple[str, ...] = ()

    @property
    def state_text(self) -> Message:
        if self.merged:
            return msg("merged")
        if self.pushed and self.local and self.left_out:
            return msg("partly pushed")
        return msg("pushed") if self.pushed else msg("only on this computer")

    @property
    def summary(self) -> str:
        origin = msg("from the computer “{name}”", name=self.computer) if self.computer else verbatim(self.title)
        return " · ".join(filter(None, map(str, (plural("{n} file", "{n} files", len(self.files)), origin))))

    @property
    def left_out_text(self) -> Message | None:
        if not self.left_out:
            return None
        text = plural("{n} file was left out of the push", "{n} files were left out of the push", self.left_out)
        names = first_few(list(map(verbatim, self.left_out_files)), 5)
        return msg("{what}: {cause}", what=text, cause=names) if names else text


class SavedListing(Details, frozen=True):
    saved: list[SavedRow]
    skipped: list[Message]  # what could not be read
    size: int = 0  # the bytes that the local saves use


class FileState(StrEnum):
    """How a saved file compares with the folder as it is now."""

    GONE = "gone"
    CHANGED = "changed"
    BACK = "back"  # The save has it as deleted.
    SAME = "same"


class Judgement(Struct, frozen=True):
    """All that a list keeps of a session's report."""

    id: str
    standing: Standing
    tag: Tag
    is_tidy: bool  # with nothing to look at, and not loaded


class RunningRow(Struct, frozen=True):
    kind: Literal["host", "job", "window", "leftover"]
    key: str
    name: Message
    note: Message
    stop: AnyAction | None
    ports: tuple[int, ...] = ()
    memory_kb: int | None = None
    more: tuple[AnyAction, ...] = ()


class RunningView(Struct, frozen=True):
    rows: list[RunningRow]
    unread: list[Message]


class Layout(Struct, frozen=True):
    """What the main window remembers."""

    width: Annotated[int, Meta(ge=0, le=100_000)] = 0
    height: Annotated[int, Meta(ge=0, le=100_000)] = 0
    page: str = "sessions"

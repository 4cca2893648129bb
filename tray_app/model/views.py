"""What the service hands to a page or a listing, beside reports."""

from enum import StrEnum
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct

from tray_app.model.actions import Action, AnyAction, Plan
from tray_app.model.details import Details, TrialDetails
from tray_app.model.findings import Finding
from tray_app.model.reports import ProfileReport, SessionReport, Standing, Verdict
from tray_app.model.settings import Settings
from tray_app.model.text import Message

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
    count: int  # of its top-level sessions
    written_at: float | None
    newest: tuple[SessionEntry, ...] = ()


class DocumentPlan(Plan, frozen=True, kw_only=True):
    """The user may edit the text and the path before it is run."""

    kind: str  # "handoff" or "report"
    text: str
    path: Path | None
    root: Path


class SessionView(Struct, frozen=True):
    report: SessionReport
    document: Action[DocumentPlan]
    has_gates: bool
    runs_gates: bool
    by_agent: AnyAction


class SavedState(Details, frozen=True):
    id: str
    taken_at: float
    reason: str
    text: Message


class SavedStates(Details, frozen=True):
    snapshots: list[SavedState]
    skipped: list[Message]


class StartupView(Struct, frozen=True):
    report: ProfileReport
    rehearse: AnyAction | None = None
    ways_back: tuple[AnyAction, ...] = ()
    file_at_fault: Path | None = None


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
    session: Message
    discard: AnyAction
    review: AnyAction | None = None
    start: AnyAction | None = None
    keep: AnyAction | None = None


class Part(StrEnum):
    COMPANION = "companion"
    SKILL = "skill"
    AUTOSTART = "autostart"


class PartStatus(Details, frozen=True):
    """Of the companion or the skill."""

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


class SessionRow(Details, frozen=True, kw_only=True):
    id: str
    title: str | None
    cwd: str | None
    last: int
    size: int
    archived: bool
    verdict: Verdict | None = None
    standing: Standing | None = None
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

"""The typed part of each report. In camel case, these names are the JSON keys of docs/command.md."""

from pathlib import Path

from msgspec import UNSET, Struct, UnsetType, field

from tray_app.model.text import Message


class Details(Struct, frozen=True, rename="camel"):
    """The base of the structs that are printed as JSON, with their field names in camel case."""


class ProcessDetails(Details, frozen=True):
    name: str
    pid: int
    memory_kb: int | None = field(name="memKB")


class StartDetails(Details, frozen=True):
    dir: Path | None
    ok: bool | None = None
    outcome: str | UnsetType = UNSET
    source: str | UnsetType = UNSET
    release: str | UnsetType | None = UNSET
    culprit: str | UnsetType | None = UNSET
    culprits: list[str] | UnsetType = UNSET


class RestoreDetails(Details, frozen=True):
    restored: bool
    changes: tuple[Message, ...]


class SessionCounts(Details, frozen=True):
    total: int = 0
    recent: int = 0
    open: int = 0
    scanned: int = 0


class LastRestartDetails(Details, frozen=True):
    ok: bool | None = None
    phase: str | None = None


class WindowDetails(Details, frozen=True):
    id: str
    state: str
    stoppable: bool


class TrialDetails(Details, frozen=True):
    name: str
    version: str
    session: str | None
    profile: str


class LeftoverDetails(Details, frozen=True):
    pid: int
    name: str
    ports: tuple[int, ...]
    session: str | None
    memory_kb: int = field(name="memKB")
    members: tuple[int, ...]
    bulk: bool
    command: str
    cwd: str | None
    meant_to_stay: bool


class JobDetails(Details, frozen=True):
    id: str
    description: str
    session: str | None
    started_at: float | None
    host: int


class UnsavedDetails(Details, frozen=True):
    session: str
    title: str | None
    cwd: Path
    files: list[str]
    commits: list[str]


class UnsavedWorkspace(Details, frozen=True):
    dir: str
    count: int


class AppDetails(Details, frozen=True, kw_only=True):
    scope: str = "app"
    cwd: Path
    processes: list[ProcessDetails]
    profile: StartDetails
    sessions: SessionCounts
    pending_restart: bool
    last_restart: LastRestartDetails
    agent_windows: list[WindowDetails]
    trials: list[TrialDetails]
    leftovers: list[LeftoverDetails]
    unsaved: list[UnsavedDetails]
    unsaved_workspaces: list[UnsavedWorkspace]
    unsaved_unchecked: list[Message]


class ProfileDetails(Details, frozen=True, kw_only=True):
    scope: str = "profile"
    cwd: Path
    profile: StartDetails


class RepositoryDetails(Details, frozen=True, kw_only=True):
    dir: Path
    ok: bool = True
    branch: str
    staged: int
    modified: int
    untracked: int
    dirty: bool
    ahead: int | None
    behind: int | None
    upstream: bool
    files: list[str]
    session_files: list[str]
    touched_by_session: bool


class ScratchFile(Details, frozen=True):
    path: str
    mtime: float
    size: int


class ScratchDetails(Details, frozen=True):
    dir: Path
    files: list[ScratchFile]
    total: int
    other_total: int


class SessionInfo(Details, frozen=True):
    id: str
    guessed: bool
    calls: int | None = None
    turns: int | None = None
    span: int | None = None
    first: int | None = None
    last: int | None = None
    seg_start: int | None = None
    cwd: str | None = None
    title: str | None = None
    max_total_tokens: int | None = None


class SessionState(Details, frozen=True):
    id: str
    last_reason: str | None
    turn_open: bool
    goal_blocked: bool
    depth: int
    parent: str | None


class HandoffDetails(Details, frozen=True):
    needed: bool
    reasons: list[Message]
    exists: bool
    dir: Path | None


class WorkspaceDetails(Details, frozen=True):
    root: Path
    ledger: Path
    shape: str


class SessionDetails(Details, frozen=True, kw_only=True):
    scope: str = "session"
    cwd: Path
    hours: float
    repos: list[RepositoryDetails]
    temp: list[ScratchDetails]
    session_info: SessionInfo
    session: SessionState | None
    handoff: HandoffDetails
    workspace: WorkspaceDetails | None

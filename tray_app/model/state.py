"""What the monitor publishes, and whom to."""

from enum import StrEnum
from functools import cached_property
from typing import Protocol

from msgspec import Struct

from tray_app.model.actions import AnyAction
from tray_app.model.findings import Group, Weight
from tray_app.model.reports import Report
from tray_app.model.settings import Settings
from tray_app.model.text import Message
from tray_app.model.things import TrayRow, before_quit, headline
from tray_app.model.views import WorkspaceEntry

QUIT_WHEN_IDLE = "quit when idle"  # The key of that action, by which "Not now" finds it.


class Badge(StrEnum):
    DIMMED = "dimmed"
    PLAIN = "plain"
    NUMBER = "number"
    ALERT = "alert"
    UNKNOWN = "unknown"


class State(Struct, frozen=True, dict=True):
    """Everything that the tray shows after one refresh."""

    report: Report
    settings: Settings = Settings()
    seen: frozenset[str] = frozenset()
    hosts: tuple[int, ...] = ()
    workspaces: tuple[WorkspaceEntry, ...] = ()  # the most recent few

    @cached_property
    def things(self) -> list[TrayRow]:
        return before_quit(self.report, self.seen)

    @property
    def headline(self) -> Message:
        return headline(self.report, self.things)

    @property
    def holds_a_logout(self) -> bool:
        """Whether a logout should wait: only if it would cut work off, or the agent could still fix a broken start."""
        reasons = self.report.reasons_to_ask(self.seen) if self.hosts else []
        return any(reason.weight is Weight.WORK or reason.group is Group.MUST for reason in reasons)

    @property
    def badge(self) -> tuple[Badge, int]:
        """The badge of the tray icon, and the number on it."""
        if self.report.group(Group.MUST):
            return Badge.ALERT, 0
        count = sum(thing.lights_badge for thing in self.things)
        if count:
            return Badge.NUMBER, count
        if self.report.unseen_faults(self.seen):
            return Badge.UNKNOWN, 0
        return Badge.PLAIN if self.hosts else Badge.DIMMED, 0


class Notice(Struct, frozen=True):
    title: Message
    lines: tuple[Message, ...]
    session: str | None = None  # a click opens this session instead of the popup


class Hold(Protocol):
    """A quit that waits. Unless it is kept every second or so, DSH takes the tray for hung and goes on.

    Neither method waits for anything.
    """

    pid: int
    deadline: float  # on the monotonic clock
    is_over: bool
    is_attended: bool  # the user is at work on it, which stops the clock

    def keep(self) -> None: ...
    def answer(self, proceed: bool) -> None: ...


class Listener(Protocol):
    """Receives what the monitor finds. Its methods are called on the monitor's threads."""

    def publish(self, state: State) -> None: ...
    def notify(self, notice: Notice) -> None: ...
    def ask_about_quit(self, hold: Hold | None) -> None: ...

    def suggest(self, action: AnyAction) -> None:
        """Offers an action to the user, this one time."""

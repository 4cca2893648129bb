"""What the monitor publishes, and whom to."""

from enum import StrEnum
from functools import cached_property
from typing import Protocol

from msgspec import Struct

from tray_app.model.actions import AnyAction, Tone
from tray_app.model.findings import Group, Topic, Weight
from tray_app.model.reports import Report
from tray_app.model.settings import Settings
from tray_app.model.text import Ago, Message, msg, plural
from tray_app.model.things import TrayRow, before_quit
from tray_app.model.views import WorkspaceEntry

# The keys of the actions during which the popup offers no other way to start or quit DSH.
START_KEY = "start"
END_DAY_KEY = "end the day"


class Badge(StrEnum):
    DIMMED = "dimmed"
    PLAIN = "plain"
    NUMBER = "number"
    ALERT = "alert"
    UNKNOWN = "unknown"
    WAITING = "waiting"  # Closeout waits until it can quit or restart DSH.


class State(Struct, frozen=True, dict=True):
    """Everything that the tray shows after one refresh."""

    report: Report
    settings: Settings = Settings()
    hosts: tuple[int, ...] = ()
    has_crashed: bool = False  # The last DSH did not end by a quit.
    has_read_unsaved: bool = False
    ended_day_at: float | None = None  # unless DSH has been started since
    workspaces: tuple[WorkspaceEntry, ...] = ()  # the most recent few

    @cached_property
    def things(self) -> list[TrayRow]:
        return before_quit(self.report)

    def has(self, finding_id: str) -> bool:
        return any(finding.id == finding_id for finding in self.report.findings)

    @property
    def is_off(self) -> bool:
        """Whether DSH is known not to run. If the processes could not be read, that is not known."""
        return not self.hosts and not self.has("processes-unchecked") and not self.has("process-unchecked")

    @property
    def can_start(self) -> bool:
        return self.is_off and not self.has("no-home") and not self.report.group(Group.MUST)

    @property
    def to_continue(self) -> tuple[str, ...]:
        """The interrupted sessions that the popup offers to continue, apart from those that the user ignores."""
        planned = [finding.owner for finding in self.report.findings if finding.id == "left-off-interrupted"]
        unplanned = [finding.owner for finding in self.report.needing_attention() if finding.kind.topic is Topic.CUT]
        return tuple(dict.fromkeys(filter(None, [*planned, *unplanned])))

    @property
    def _unsaved_text(self) -> Message:
        count = sum(finding.group is Group.GLANCE for finding in self.report.unsaved)
        return plural("{n} workspace has unsaved work", "{n} workspaces have unsaved work", count)

    @property
    def _is_unread(self) -> bool:
        return bool(self.report.unseen_faults()) or any(it.group is Group.SKIPPED for it in self.report.unsaved)

    @property
    def headline(self) -> Message:
        report = self.report
        if report.group(Group.MUST):
            return msg("DSH cannot start") if self.is_off else msg("Do not quit yet: DSH would not start again")
        if report.count and not self.is_off:
            return plural("{n} thing needs you before you quit", "{n} things need you before you quit", report.count)
        if report.count and self.has_crashed:
            return plural("DSH has crashed. {n} thing needs you", "DSH has crashed. {n} things need you", report.count)
        if report.count:
            return plural("{n} thing needs you", "{n} things need you", report.count)
        if self._is_unread:
            return msg("Not everything could be checked")
        if self.has("no-home"):
            return msg("DSH was not found")
        if report.activity:
            return msg("DSH is working")
        if report.unsaved:
            return self._unsaved_text
        if not self.has_read_unsaved:
            return msg("DSH is not running") if self.is_off else msg("DSH is running")
        if self._has_ignored_items:
            return msg("Nothing needs you")
        return msg("Everything is saved") if self.ended_day_at else msg("All clear")

    @property
    def _has_ignored_items(self) -> bool:
        return any(it.weight is not Weight.QUIET and it.kind.topic is not Topic.CUT for it in self.report.findings)

    @property
    def summary(self) -> tuple[Message, ...]:
        """The short facts that stand beside the headline."""
        report = self.report
        parts = list(report.activity)
        if self._unsaved_text.count and self._unsaved_text != self.headline:
            parts.append(self._unsaved_text)
        if not self.has_read_unsaved:
            parts.append(msg("Looking for unsaved work…"))
        elif self.ended_day_at:
            parts.append(msg("You ended the day {when}", when=Ago(self.ended_day_at)))
        elif self.is_off:
            parts.append(report.about)
        elif self.has("safe-mode"):
            parts.append(msg("DSH is running in safe mode"))
        elif self.has("profile") and not report.topic(Topic.STARTUP):
            parts.append(msg("DSH should start again"))
        return tuple(parts) or (report.about,)

    @property
    def tone(self) -> Tone:
        if self.report.group(Group.MUST):
            return Tone.DANGER
        if self.report.count or self._is_unread:
            return Tone.WARNING
        if self.report.activity:
            return Tone.ACTIVE
        is_clear = self.has_read_unsaved and not (self.report.unsaved or self._has_ignored_items or self.has("no-home"))
        return Tone.GOOD if is_clear else Tone.NEUTRAL

    @property
    def holds_a_logout(self) -> bool:
        """Whether a logout should wait: only if it would cut work off, or the agent could still fix a broken start."""
        reasons = self.report.reasons_to_ask() if self.hosts else []
        return any(reason.weight is Weight.WORK or reason.group is Group.MUST for reason in reasons)

    @property
    def badge(self) -> tuple[Badge, int]:
        """The badge of the tray icon, and the number on it."""
        if self.report.group(Group.MUST):
            return Badge.ALERT, 0
        if self.report.count:
            return Badge.NUMBER, self.report.count
        if self.report.unseen_faults():
            return Badge.UNKNOWN, 0
        return Badge.PLAIN if self.hosts else Badge.DIMMED, 0


class Notice(Struct, frozen=True):
    title: Message
    lines: tuple[Message, ...]
    session: str | None = None  # a click opens this session instead of the popup
    offer: AnyAction | None = None  # a click shows its plan
    is_about_quit: bool = False
    is_about_start: bool = False  # It is not shown if Closeout itself is starting DSH.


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

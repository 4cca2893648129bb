"""What the monitor publishes, and whom to."""

from enum import StrEnum
from functools import cached_property
from typing import Protocol

from msgspec import Struct

from tray_app.model.actions import AnyAction, Tone
from tray_app.model.findings import Group, Topic, Weight
from tray_app.model.left_off import LeftOff
from tray_app.model.reports import Report
from tray_app.model.settings import Settings
from tray_app.model.text import Ago, Message, msg, plural
from tray_app.model.things import Section, TrayRow, before_quit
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
    left_off: LeftOff = LeftOff()  # It is empty while DSH runs.
    workspaces: tuple[WorkspaceEntry, ...] = ()  # the most recent few

    @cached_property
    def things(self) -> list[TrayRow]:
        return before_quit(self.report, self.left_off)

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
        planned = [session.id for session in self.left_off.sessions if session.is_interrupted]
        unplanned = [finding.owner for finding in self.report.needing_attention() if finding.kind.topic is Topic.CUT]
        return tuple(dict.fromkeys(filter(None, [*planned, *unplanned])))

    @property
    def _unsaved(self) -> list[TrayRow]:
        return [thing for thing in self.things if thing.section is Section.UNSAVED]

    @property
    def _is_all_saved(self) -> bool:
        return self.has_read_unsaved and not self._unsaved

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
        if report.unseen_faults():
            return msg("Not everything could be checked")
        if self.has("no-home"):
            return msg("DSH was not found")
        if self.is_off and self.left_off.quit_at and self._is_all_saved:
            return msg("Everything is saved")
        is_all_clear = self._is_all_saved and not (report.activity or report.faults)
        return msg("All clear") if is_all_clear else msg("Nothing needs you")

    @property
    def summary(self) -> tuple[Message, ...]:
        """The short facts that stand beside the headline."""
        report = self.report
        parts = list(report.activity)
        unsaved = sum(thing.findings[0].group is Group.GLANCE for thing in self._unsaved)
        if unsaved:
            parts.append(plural("{n} workspace has unsaved work", "{n} workspaces have unsaved work", unsaved))
        if self.left_off.quit_at:
            parts.append(msg("DSH was quit {when}", when=Ago(self.left_off.quit_at)))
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
        if self.report.count or self.report.unseen_faults():
            return Tone.WARNING
        if self.report.faults or self.has("no-home"):
            return Tone.NEUTRAL
        if self.report.activity:
            return Tone.ACTIVE
        return Tone.NEUTRAL if self._unsaved else Tone.GOOD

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
    is_about_quit: bool = False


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

"""What a check found: frozen data that the tray and the command both show."""

import zlib
from collections.abc import Set
from enum import Enum, StrEnum, auto

from msgspec import Struct

from tray_app.text import Message, msg, plural


class Group(StrEnum):
    MUST = "must"
    GLANCE = "glance"
    FINE = "fine"
    SKIPPED = "skipped"

    @property
    def heading(self) -> Message:
        return {
            Group.MUST: msg("Must be handled"),
            Group.GLANCE: msg("Worth a look"),
            Group.FINE: msg("Fine"),
            Group.SKIPPED: msg("Not checked (that does not mean fine)"),
        }[self]


class Weight(Enum):
    """How far a finding may go in asking for the user's attention."""

    QUIET = auto()  # only listed
    WORK = auto()  # normal work that a quit would interrupt: holds a quit, never lights the badge
    NEEDS_YOU = auto()  # lights the badge and holds a quit
    FAULT = auto()  # a check that should have worked did not


class Action(Enum):
    """What the tray's button for a step does."""

    COPY = auto()
    OPEN = auto()
    CHECK_SESSION = auto()
    STOP = auto()
    CONFIRM_STOP = auto()
    QUIT = auto()
    WRITE_HANDOFF = auto()
    RESTORE = auto()
    DECIDE_TRIAL = auto()


class Step(Struct, frozen=True):
    """The next step: a command for the terminal, and the button that stands for it in the tray."""

    command: tuple[str, ...]
    action: Action = Action.COPY
    target: object = None


class Finding(Struct, frozen=True):
    id: str
    group: Group
    text: Message
    next: Step | None = None
    weight: Weight = Weight.QUIET
    subject: str = ""  # tells findings with one id apart
    state: str = ""  # "Seen" lapses when this changes
    details: tuple[Message, ...] = ()
    host: int | None = None  # the one host that it concerns

    @property
    def key(self) -> str:
        return f"{self.id}:{self.subject}"

    @property
    def mark(self) -> str:
        """What "Seen" remembers."""
        return f"{self.id}:{zlib.crc32(ascii((self.subject, self.state)).encode()):08x}"


class Scope(StrEnum):
    APP = "app"
    PROFILE = "profile"  # one row of the app scope, with the same verdicts
    SESSION = "session"


class Verdict(StrEnum):
    SAFE_EXIT = "safe-exit"
    CHECK_FIRST = "check-first"
    NO_EXIT = "no-exit"
    SAFE = "safe"
    WRITE_HANDOFF = "write-handoff"
    NO_DELETE = "no-delete"


MISSING_HANDOFF = "handoff-missing"


class Report(Struct, frozen=True):
    scope: Scope
    findings: tuple[Finding, ...]
    checked_at: float  # milliseconds since the epoch
    about: Message
    data: dict[str, object]  # the scope's further JSON keys

    def group(self, group: Group) -> list[Finding]:
        return [finding for finding in self.findings if finding.group is group]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.weight is Weight.FAULT]

    def needing_attention(self, seen: Set[str]) -> list[Finding]:
        """What lights the badge. A `must` cannot be dismissed."""
        return self._unseen(seen, Weight.NEEDS_YOU)

    def unseen_faults(self, seen: Set[str]) -> list[Finding]:
        return self._unseen(seen, Weight.FAULT)

    def reasons_to_ask(self, seen: Set[str], host: int | None = None) -> list[Finding]:
        """Why a quit of this host, or of every host, should wait for the user."""
        at_stake = self._unseen(seen, Weight.NEEDS_YOU, Weight.WORK)
        return [finding for finding in at_stake if host is None or finding.host in (None, host)]

    def _unseen(self, seen: Set[str], *weights: Weight) -> list[Finding]:
        weighty = (finding for finding in self.findings if finding.weight in weights)
        return [finding for finding in weighty if finding.group is Group.MUST or finding.mark not in seen]

    @property
    def verdict(self) -> Verdict:
        must = self.group(Group.MUST)
        if self.scope is not Scope.SESSION:
            return Verdict.NO_EXIT if must else Verdict.CHECK_FIRST if self.group(Group.GLANCE) else Verdict.SAFE_EXIT
        if not must:
            return Verdict.SAFE
        return Verdict.WRITE_HANDOFF if [finding.id for finding in must] == [MISSING_HANDOFF] else Verdict.NO_DELETE

    @property
    def is_safe(self) -> bool:
        return self.verdict in (Verdict.SAFE, Verdict.SAFE_EXIT)

    @property
    def verdict_text(self) -> Message:
        must = self.group(Group.MUST)
        if self.is_safe and self.faults:
            return plural(
                "Nothing found, but {n} check could not be made",
                "Nothing found, but {n} checks could not be made",
                len(self.faults),
            )
        if self.scope is Scope.PROFILE and not must:
            kinds = {finding.id for finding in self.findings}
            if "profile-degraded" in kinds:
                return msg("DSH would start with something missing")
            return (
                msg("DSH should start again")
                if "profile" in kinds
                else msg("Whether DSH would start again is not known")
            )
        match self.verdict:
            case Verdict.SAFE_EXIT:
                return msg("You can quit")
            case Verdict.CHECK_FIRST:
                count = len(self.group(Group.GLANCE))
                return plural("You can quit; check {n} thing first", "You can quit; check {n} things first", count)
            case Verdict.NO_EXIT:
                return plural(
                    "Do not quit yet: {n} problem would break the next start",
                    "Do not quit yet: {n} problems would break the next start",
                    len(must),
                )
            case Verdict.SAFE:
                return msg("You can archive or delete it")
            case Verdict.WRITE_HANDOFF:
                return msg("You can archive it; write a handoff before deleting ({why})", why=must[0].details)
            case Verdict.NO_DELETE:
                return plural(
                    "You can archive it; do not delete it yet: {n} thing exists only on disk",
                    "You can archive it; do not delete it yet: {n} things exist only on disk",
                    len(must),
                )

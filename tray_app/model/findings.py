"""Findings, and the kinds that they are of."""

import zlib
from collections.abc import Iterable, Iterator
from enum import Enum, StrEnum, auto

from msgspec import Struct

from tray_app.model.actions import Action, AnyAction
from tray_app.model.pages import Page, SessionPage
from tray_app.model.text import Message, msg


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
    FAULT = auto()  # a check that should have worked did not: holds a quit


class Topic(Enum):
    """What a finding is about. Findings with the same topic are shown or counted together."""

    WINDOWS = auto()
    LEFTOVERS = auto()
    TRIALS = auto()
    HANDOFF = auto()
    DOUBT = auto()
    UNSAVED = auto()
    CUT = auto()
    TURNS = auto()
    JOBS = auto()
    ENDING = auto()  # a process that is no job, and still ends with DSH
    RECENT = auto()
    STARTUP = auto()
    ARCHIVING = auto()
    SETUP = auto()
    LEFT_OFF = auto()


class NextStep(Struct, frozen=True):
    """The next step: a command for the terminal, and what the tray's button does instead of copying it."""

    command: tuple[str, ...]
    remedy: AnyAction | Page | None = None


def check_step(session_id: str) -> NextStep:
    """Returns the next step that checks one session."""
    return NextStep(("closeout", "--session", session_id, "--cwd-from-session"), SessionPage(session=session_id))


_WITH_OWN_ROWS = (Topic.LEFTOVERS, Topic.ENDING, Topic.WINDOWS, Topic.UNSAVED)


class Kind(Struct, frozen=True):
    """A kind of finding. Declare it at the top of its rule's module, where --explain and the manual find it."""

    id: str
    group: Group
    text: Message
    weight: Weight = Weight.QUIET
    topic: Topic | None = None

    def found(
        self,
        subject: object = "",
        step: NextStep | None = None,
        *,
        n: int = 0,
        text: Message | None = None,
        details: Iterable[Message] = (),
        state: object = "",
        host: int | None = None,
        label: Message | None = None,
        since: float | None = None,
        owner: str | None = None,
        note: Message | None = None,
        more: Iterable[AnyAction] = (),
        excerpt: str = "",
        **values: object,
    ) -> "Finding":
        """Makes a finding of this kind. `values` and the count `n` fill its text, or `text` if that is given."""
        words = (text or self.text).filled(n, **values)
        return Finding(
            kind=self,
            text=words,
            next=step,
            subject=str(subject),
            state=str(state),
            details=tuple(details),
            host=host,
            label=label,
            since=since,
            owner=owner,
            note=note,
            more=tuple(more),
            excerpt=excerpt,
        )


class Unchecked(Kind, frozen=True):
    """A kind of finding that says that something could not be checked."""

    def failed(self, cause: Message, subject: object = "", step: NextStep | None = None, **values: object) -> "Finding":
        text = msg("{what}: {cause}", what=self.text.filled(**values), cause=cause)
        return Finding(kind=self, text=text, next=step, subject=str(subject), state=cause.template)

    def each(self, causes: Iterable[Message]) -> Iterator["Finding"]:
        """Makes one finding for each cause."""
        return (self.failed(cause, cause.values) for cause in causes)


def unchecked(name: str, what: Message) -> Unchecked:
    """The kind for when `what` should have been read and was not."""
    return Unchecked(f"{name}-unchecked", Group.SKIPPED, what, Weight.FAULT)


class Finding(Struct, frozen=True):
    kind: Kind
    text: Message
    next: NextStep | None = None
    subject: str = ""  # tells findings of one kind apart
    state: str = ""  # "Seen" lapses when this changes
    details: tuple[Message, ...] = ()
    host: int | None = None  # the one host that it concerns
    label: Message | None = None  # a short name for the thing, as in a menu
    since: float | None = None  # when the thing came to be
    owner: str | None = None  # the session that it belongs to
    note: Message | None = None  # what to say under the label, where the text would repeat it
    more: tuple[AnyAction, ...] = ()  # other actions that deal with it
    excerpt: str = ""  # the faulty line or the error output, with secrets masked; only the tray shows it
    is_saved_locally: bool = False  # The work is in a save, and only the push is missing.

    @property
    def id(self) -> str:
        return self.kind.id

    @property
    def group(self) -> Group:
        return self.kind.group

    @property
    def weight(self) -> Weight:
        return self.kind.weight

    @property
    def action(self) -> AnyAction | None:
        return self.next.remedy if self.next and isinstance(self.next.remedy, Action) else None

    @property
    def key(self) -> str:
        return f"{self.id}:{self.subject}"

    @property
    def thing(self) -> str:
        """Names what it is about. Findings about one thing share a row in the tray, and count as one."""
        is_open = self.group in (Group.MUST, Group.GLANCE)
        if is_open and self.kind.topic is Topic.STARTUP:
            return "startup"
        is_about_session = self.owner and self.kind.topic not in _WITH_OWN_ROWS
        return f"session:{self.owner}" if is_open and is_about_session else self.key

    @property
    def signature(self) -> str:
        """The value that is stored when the user marks it as seen. It changes with the finding's state."""
        return f"{self.id}:{zlib.crc32(ascii((self.subject, self.state)).encode()):08x}"


def bulk_actions(findings: Iterable[Finding]) -> list[AnyAction]:
    return [finding.action for finding in findings if finding.action and finding.action.is_bulk]

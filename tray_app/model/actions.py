"""What every change has in common: it is planned, agreed to, run, and has one result."""

import threading
from collections.abc import Callable, Iterable
from enum import Enum, StrEnum, auto
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

from tray_app.model.problems import Cancelled
from tray_app.model.text import Message, msg


class Consent(Enum):
    NONE = auto()
    NAMED = auto()  # naming the target in a command is enough; a click is not
    ASK = auto()  # a yes, or --yes
    OVERRIDE = auto()  # a yes, or --yes together with --force
    TYPED = auto()  # a person types the plan's word; no flag stands in for that


class Plan(Struct, frozen=True, kw_only=True):
    """What would change, in words. An action that needs more for its run subclasses it."""

    title: Message
    lines: tuple[Message, ...] = ()
    consent: Consent = Consent.ASK
    verb: Message = msg("&Go ahead")  # on the button that agrees
    word: str = ""
    option: Message | None = None  # a further yes-or-no question, whose answer goes into `has_option`
    has_option: bool = False
    choices: tuple[Message, ...] = ()  # ways of agreeing in the place of `verb`, of which `choice` is taken
    choice: int = 0


class Outcome(StrEnum):
    DONE = "done"
    STOPPED = "stopped"
    KILLED = "killed"
    GONE = "gone"
    REFUSED = "refused"
    FAILED = "failed"

    @property
    def succeeded(self) -> bool:
        return self not in (Outcome.REFUSED, Outcome.FAILED)


class Target(Struct, frozen=True):
    id: str | int
    name: Message


class Result(Struct, frozen=True):
    outcome: Outcome
    detail: Message
    target: Target | None = None
    lines: tuple[Message, ...] = ()  # what else the user should know
    parts: tuple["Result", ...] = ()  # of an action that is several; each was told as it arrived
    follow_up: "AnyAction | None" = None  # offered next
    details: Struct | None = None  # further JSON keys
    undo: "AnyAction | None" = None
    to_paste: str = ""

    @property
    def text(self) -> Message:
        return msg("{what}: {cause}", what=self.target.name, cause=self.detail) if self.target else self.detail


def done(
    text: Message, lines: Iterable[Message] = (), follow_up: "AnyAction | None" = None, details: Struct | None = None
) -> Result:
    return Result(Outcome.DONE, text, lines=tuple(lines), follow_up=follow_up, details=details)


class Progress(Struct, frozen=True):
    """How a running action and whoever started it reach each other. It may be called on any thread."""

    say: Callable[[Message], object] = lambda _: None
    tell: Callable[[Result], object] = lambda _: None
    alert: Callable[[Message], object] = lambda _: None  # it cannot go on without the user
    cancel: threading.Event = field(default_factory=threading.Event)

    def stop_if_cancelled(self) -> None:
        if self.cancel.is_set():
            raise Cancelled


P = TypeVar("P", bound=Plan)


class Action(Struct, Generic[P], frozen=True):
    """Making one costs nothing. `plan` only reads; `run` checks its target again and then acts.

    Both do I/O, and either may raise a Problem.
    """

    @property
    def label(self) -> Message:
        """On its button."""
        raise NotImplementedError

    @property
    def key(self) -> str:
        """Two actions with one key are never under way at once."""
        return type(self).__name__

    @property
    def target(self) -> Target | None:
        return None

    @property
    def is_bulk(self) -> bool:
        """Whether it may be done along with others, without a word about each."""
        return False

    def plan(self) -> P:
        raise NotImplementedError

    def run(self, plan: P, progress: Progress) -> Result:
        raise NotImplementedError


AnyAction = Action[Any]

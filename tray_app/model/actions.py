"""What every change has in common: it is planned, agreed to, run, and has one result."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, IntEnum, StrEnum, auto
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from tray_app.model.problems import Cancelled
from tray_app.model.text import Message, msg


class Consent(IntEnum):
    """What the user must do to agree to a step. Each level is stricter than the one before."""

    NONE = auto()
    NAMED = auto()  # naming the target in a command is enough; a click is not
    ASK = auto()  # a yes, or --yes
    OVERRIDE = auto()  # a yes, or --yes together with --force
    TYPED = auto()  # a person types the plan's word; no flag stands in for that


class Touches(Struct, frozen=True):
    """All that a step may change, apart from Closeout's own caches and records."""

    paths: tuple[Path, ...] = ()  # each with everything below it
    processes: tuple[int, ...] = ()  # the processes that it ends, each with the processes that it has started
    programs: tuple[str, ...] = ()  # the programs that it starts
    remotes: tuple[str, ...] = ()  # the remotes that it pushes to
    resources: tuple[str, ...] = ()  # inside a running program: a job, an Agent Window, a session that gets a prompt

    def includes(self, other: "Touches") -> bool:
        return all(set(theirs) <= set(ours) for ours, theirs in zip(astuple(self), astuple(other), strict=True))


class Tone(Enum):
    """How something should look to the user. A later tone is graver than an earlier one."""

    NEUTRAL = auto()
    ACTIVE = auto()
    GOOD = auto()
    WARNING = auto()
    DANGER = auto()


class Tag(Struct, frozen=True):
    text: Message
    tone: Tone = Tone.NEUTRAL


class LineCounts(Struct, frozen=True):
    added: int
    removed: int


class Appearance(Struct, frozen=True, kw_only=True):
    """How the dialog draws a step. The command prints the step's title and lines instead."""

    heading: Message | None = None  # Neighbours with the same heading share a card.
    title: Message | None = None  # a shorter title
    name: Message | None = None  # shorter still, for a row that stands for many steps
    note: Message | None = None
    tags: tuple[Tag, ...] = ()  # They say in short what the step's lines say.
    diff: str = ""
    is_folded: bool = False  # It is shown only once the row of the step above it is opened.
    more: tuple[Message, ...] = ()  # lines that are shown once its own row is opened


class Plan(Struct, frozen=True, kw_only=True):
    """A tree of steps. Each step is a plan too. An action that needs more data for its run subclasses it."""

    title: Message  # says what is done, as in "Stop vite"
    lines: tuple[Message, ...] = ()
    touches: Touches = Touches()
    consent: Consent = Consent.ASK  # for this step alone; `needed_consent` includes the steps below it
    verb: Message = msg("C&onfirm")  # the text of the button that agrees
    word: str = ""  # what the user must type for Consent.TYPED
    steps: tuple["Plan", ...] = ()
    in_parallel: bool = False  # whether its steps run side by side
    is_repeated: bool = False  # the user agreed to an earlier plan, which has changed since
    can_be_undone: bool = False  # The tray then offers Undo afterwards, and does not ask first.
    appearance: Appearance = Appearance()

    # These describe its place in a larger plan.
    id: str = ""
    action: "AnyAction | None" = None  # None for a setting that the step above reads, such as "also push"
    selected: bool = True
    is_required: bool = False  # it cannot be deselected, and if it fails the later steps do not run
    is_preparation: bool = False  # it runs before the others, and the plan is checked again after it
    is_note: bool = False  # it changes nothing, and only says why a target is left alone

    @property
    def is_optional(self) -> bool:
        return not (self.is_required or self.is_note)

    @property
    def question(self) -> Message:
        is_checklist = any(step.appearance.heading for step in self.steps)
        return self.title if is_checklist else msg("{what}?", what=self.title)

    @property
    def selected_steps(self) -> list["Plan"]:
        return [step for step in self.steps if step.selected]

    def is_selected(self, step_id: str) -> bool:
        return any(step.id == step_id for step in self.selected_steps)

    def walk(self) -> Iterator["Plan"]:
        """This step and every selected one below it."""
        yield self
        for step in self.selected_steps:
            yield from step.walk()

    @property
    def needed_consent(self) -> Consent:
        return max(step.consent for step in self.walk())

    @property
    def needs_dialog(self) -> bool:
        return any(step.consent > Consent.NONE and not step.can_be_undone for step in self.walk())

    @property
    def all_paths(self) -> list[Path]:
        return [path for step in self.walk() for path in step.touches.paths]

    @property
    def needed_word(self) -> str:
        return next((step.word for step in self.walk() if step.word), "")

    def with_selection(self, choose: "Callable[[Plan], bool]") -> Self:
        """Returns the plan with those optional steps selected for which `choose` is true.

        `choose` is not asked about the steps below a deselected one.
        """
        steps = []
        for step in self.steps:
            if not step.is_optional or choose(step):
                steps.append(replace(step.with_selection(choose), selected=True))
            else:
                steps.append(replace(step, selected=False))
        return replace(self, steps=tuple(steps))

    def with_selection_of(self, earlier: "Plan") -> Self:
        """Keeps what the user chose in an earlier plan of the same action."""
        chosen = {step.id: step for step in earlier.steps}
        steps = []
        for step in self.steps:
            if step.id in chosen:
                step = replace(step.with_selection_of(chosen[step.id]), selected=chosen[step.id].selected)
            steps.append(step)
        return replace(self, steps=tuple(steps))

    def has_same_effect(self, current: Self) -> bool:
        """Whether this step, planned again, says nothing new. A plan with more data compares that too."""
        return all(line in self.lines for line in current.lines)

    def covers(self, current: Self) -> bool:
        """Whether a yes to this plan is also a yes to `current`, which was made later by the same action."""
        if type(current) is not type(self) or type(current.action) is not type(self.action):
            return False
        if current.consent > self.consent or not self.touches.includes(current.touches):
            return False
        agreed_steps = _main_steps(self)
        current_steps = _main_steps(current.with_selection_of(self))
        if current_steps.keys() != agreed_steps.keys():
            return False
        return self.has_same_effect(current) and all(
            agreed_steps[step_id].covers(current_steps[step_id]) for step_id in agreed_steps
        )


def under(heading: Message, steps: Iterable[Plan]) -> list[Plan]:
    return [replace(step, appearance=replace(step.appearance, heading=heading)) for step in steps]


def _main_steps(plan: Plan) -> dict[str, Plan]:
    """Returns the selected steps by id. Preparations are left out, since they leave the plan once they are done."""
    return {step.id: step for step in plan.selected_steps if not step.is_preparation}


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

    @property
    def text(self) -> Message:
        return {
            Outcome.DONE: msg("done"),
            Outcome.STOPPED: msg("stopped"),
            Outcome.KILLED: msg("killed"),
            Outcome.GONE: msg("gone"),
            Outcome.REFUSED: msg("refused"),
            Outcome.FAILED: msg("failed"),
        }[self]


class Target(Struct, frozen=True):
    id: str | int
    name: Message


class Result(Struct, frozen=True):
    outcome: Outcome
    detail: Message
    target: Target | None = None
    lines: tuple[Message, ...] = ()  # what else the user should know
    parts: tuple["Result", ...] = ()  # the results of its steps; each was reported as it arrived
    rows: tuple["Result", ...] | None = None  # a short form of the parts, which were then not reported
    follow_up: "AnyAction | None" = None  # offered next
    retry: "AnyAction | None" = None
    details: Struct | None = None  # further JSON keys
    undo: "AnyAction | None" = None
    to_paste: str = ""
    was_foreseen: bool = False  # The plan has already told the user of this result.

    @property
    def text(self) -> Message:
        return msg("{what}: {cause}", what=self.target.name, cause=self.detail) if self.target else self.detail


def done(
    text: Message, lines: Iterable[Message] = (), follow_up: "AnyAction | None" = None, details: Struct | None = None
) -> Result:
    return Result(Outcome.DONE, text, lines=tuple(lines), follow_up=follow_up, details=details)


class Progress(Struct, frozen=True):
    """How a running action and whoever started it reach each other. It may be called on any thread."""

    say: Callable[[Message], object] = lambda _: None  # reports what the action is doing
    advance: Callable[[int, int], object] = lambda *_: None  # reports which step begins, and of how many
    tell: Callable[[Result], object] = lambda _: None  # reports the result of one step
    alert: Callable[[Message], object] = lambda _: None  # reports something that needs the user
    set_waiting: Callable[[bool], object] = lambda _: None  # reports that a wait of unknown length begins or ends
    cancel: threading.Event = field(default_factory=threading.Event)

    def stop_if_cancelled(self) -> None:
        if self.cancel.is_set():
            raise Cancelled

    def pause(self, seconds: float = 0.2) -> None:
        """Sleeps between two looks at something. Raises Cancelled as soon as the user cancels."""
        if self.cancel.wait(seconds):
            raise Cancelled

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        self.set_waiting(True)
        try:
            yield
        finally:
            self.set_waiting(False)


P = TypeVar("P", bound=Plan)


class Action(Struct, Generic[P], frozen=True):
    """Something that Closeout can change. Making one costs nothing, and `plan` only reads.

    `run` does what the plan's selected steps name, and nothing else. Both do I/O, and either may raise a Problem. Front
    ends call `engine.steps.carry_out`, which plans again first.
    """

    # Its run looks again by itself and keeps to the plan, so the plan need not be made again first.
    checks_itself: ClassVar[bool] = False

    @property
    def label(self) -> Message:
        """The text on its button."""
        raise NotImplementedError

    @property
    def key(self) -> str:
        """The id of its step. Two actions with one key are never under way at once."""
        return type(self).__name__

    @property
    def target(self) -> Target | None:
        return None

    @property
    def is_bulk(self) -> bool:
        """Whether it may be done together with others, without a separate question about each."""
        return False

    def plan(self) -> P:
        raise NotImplementedError

    def run(self, plan: P, progress: Progress) -> Result:
        raise NotImplementedError


AnyAction = Action[Any]

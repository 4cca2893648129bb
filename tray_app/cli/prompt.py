"""The one way in which the command carries out an action: show the plan, ask, run, and let Ctrl+C cancel."""

import argparse
import contextlib
import signal
import sys
import threading
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tray_app.cli import output
from tray_app.model.actions import AnyAction, Consent, Outcome, Plan, Progress, Result
from tray_app.model.problems import Problem, Refused
from tray_app.model.rendering import plain
from tray_app.model.text import Message, msg, tr
from tray_app.service import Service


class Declined(Refused):
    pass


class OnlyShown(Exception):
    """Ends a dry run."""


class Answers(Struct, frozen=True):
    """What the flags have answered in advance."""

    json: bool
    yes: bool = False
    force: bool = False
    dry_run: bool = False
    needs_terminal: bool = False  # the older subcommands also take an answer from a pipe

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> "Answers":
        return cls(**{name: getattr(arguments, name, False) for name in cls.__struct_fields__})


def _agreed(plan: Plan, answers: Answers) -> Plan:
    if answers.dry_run:
        lines = (*plan.lines, plan.title, *filter(None, [plan.option]))
        output.document({"dryRun": True, "plan": lines}) if answers.json else output.say("\n".join(map(str, lines)))
        raise OnlyShown
    if plan.consent not in (Consent.NONE, Consent.NAMED):
        for line in plan.lines:
            output.say(line, answers.json)
        if plan.consent is Consent.TYPED:
            has_agreed = output.ask(tr("Type its name to go on:")) == plan.word
        elif plan.consent is Consent.OVERRIDE and answers.yes and not answers.force:
            raise Declined(msg("Nothing was changed. --force goes ahead all the same."))
        elif answers.needs_terminal and not answers.yes and not (sys.stdin and sys.stdin.isatty()):
            raise Declined(msg("Nothing was changed: there is no terminal to ask in. --yes goes ahead."))
        else:
            has_agreed = answers.yes or output.confirm(str(plan.title))
        if not has_agreed:
            raise Declined(msg("nothing was changed"))
    return replace(plan, has_option=answers.yes or output.confirm(str(plan.option))) if plan.option else plan


@contextlib.contextmanager
def _cancelled_by_signals(progress: Progress) -> Iterator[None]:
    """The first Ctrl+C lets the action wind up; the second does not wait for that."""

    def interrupted(*_: object) -> None:
        if progress.cancel.is_set():
            raise KeyboardInterrupt
        progress.cancel.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, interrupted) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def perform(door: Service, action: AnyAction, answers: Answers, plan: Plan | None = None) -> Result:
    """Raises Declined. The parts of the result have been printed as they came."""

    def say(step: Message) -> None:
        output.say(step, True)

    def tell(part: Result) -> None:
        if not answers.json:
            output.say(f"[{part.outcome}] {part.text}")

    plan, progress = _agreed(plan or action.plan(), answers), Progress(say, tell, say)
    with _cancelled_by_signals(progress):
        return door.run(action, plan, progress)


def accomplish(door: Service, action: AnyAction, answers: Answers) -> Result:
    """For an action whose failure is the command's. Says what was done."""
    if not (result := perform(door, action, answers)).outcome.succeeded:
        raise Refused(result.detail)
    output.say("\n  ".join(map(str, [result.text, *result.lines])), answers.json)
    return result


def results_json(parts: Sequence[Result]) -> list[dict[str, object]]:
    return [{"id": part.target and part.target.id, "outcome": part.outcome, "text": part.detail} for part in parts]


def perform_each(door: Service, action: AnyAction, answers: Answers) -> int:
    """For an action with one part for each target. Returns the exit code."""
    try:
        result = perform(door, action, answers)
    except Problem as error:
        if not answers.needs_terminal or isinstance(error, Declined):
            raise
        result = Result(Outcome.REFUSED, error.cause, action.target)
    if answers.json:
        parts = result.parts or [result] * (result.target is not None or not result.outcome.succeeded)
        output.document({"results": results_json(parts), **(plain(result.details) or {})})
    elif not result.parts:
        output.say("\n  ".join(map(str, [result.text, *result.lines])))
    if result.to_paste and not answers.json:
        output.say(f"\n{result.to_paste}")
    return int(not result.outcome.succeeded)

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
from tray_app.model import plan_outline
from tray_app.model.actions import AnyAction, Consent, Outcome, Plan, Progress, Result
from tray_app.model.problems import Problem, Refused
from tray_app.model.rendering import plain
from tray_app.model.text import Message, msg, tr
from tray_app.service import Service


class Declined(Refused):
    """The user did not agree to the plan, or could not be asked."""


class DryRunFinished(Exception):
    """Ends a dry run once its plan has been shown."""


class Answers(Struct, frozen=True):
    """The answers that the command's flags give in advance."""

    json: bool
    yes: bool = False
    force: bool = False
    dry_run: bool = False

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> "Answers":
        return cls(**{name: getattr(arguments, name, False) for name in ("json", "yes", "force", "dry_run")})


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _show_dry_run(action: AnyAction, plan: Plan, as_json: bool) -> None:
    lines = [str(plan.title), *plan_outline.as_lines(plan)]
    if as_json:
        output.document({"dryRun": True, "plan": lines, "steps": plan_outline.steps_json(plan, action.key)})
    else:
        output.say("\n".join(lines))


def _select_steps(plan: Plan, offered: list[Plan], as_json: bool) -> Plan:
    """Asks about each optional step, then shows and returns the plan with the chosen steps."""

    def is_chosen(step: Plan) -> bool:
        if step not in offered:
            return True
        return output.confirm(str(step.question))

    selected = plan.with_selection(is_chosen)
    for line in plan_outline.as_lines(selected):
        output.say(line, as_json)
    return selected


def _ask(plan: Plan, as_json: bool) -> Plan:
    """Asks for consent, and returns the plan with the steps that the user chose. Raises Declined without consent."""
    if not has_terminal():
        raise Declined(msg("Nothing was changed, because there is no terminal to ask in. Add --yes to confirm."))
    if plan.needed_consent is Consent.TYPED:
        if output.ask(tr("Type its name to confirm:")) == plan.needed_word:
            return plan
        raise Declined(msg("nothing was changed"))
    offered = [row.step for row in plan_outline.outline(plan) if row.step and row.step.is_optional]
    if offered:
        answer = output.ask(tr("{question} [y/N, or s to select the steps]", question=plan.question))
    else:
        answer = output.ask(tr("{question} [y/N]", question=plan.question))
    if offered and answer.lower() in ("s", "ｓ"):
        return _ask(_select_steps(plan, offered, as_json), as_json)  # Selecting is not yet a yes.
    if output.is_yes(answer):
        return plan
    raise Declined(msg("nothing was changed"))


def _is_answered_by_flags(plan: Plan, answers: Answers) -> bool:
    """Returns whether the flags give the consent that the plan needs.

    Raises Declined if --yes was given but is not enough, because a script must never be left waiting.
    """
    if not answers.yes or plan.needed_consent is Consent.TYPED:
        return False
    if plan.is_repeated:  # The flag was a yes to the earlier plan.
        raise Declined(msg("Nothing was changed. Run the command again to confirm the new plan."))
    if plan.needed_consent is Consent.OVERRIDE and not answers.force:
        raise Declined(msg("Nothing was changed. Add --force to do it anyway."))
    return True


@contextlib.contextmanager
def _cancelled_by_signals(progress: Progress) -> Iterator[None]:
    """Makes Ctrl+C cancel the action. The first one lets the action end cleanly; the second does not wait."""

    def interrupted(*_: object) -> None:
        if progress.cancel.is_set():
            raise KeyboardInterrupt
        progress.cancel.set()

    previous_handlers = {}
    if threading.current_thread() is threading.main_thread():  # No other thread may set a signal handler.
        for number in (signal.SIGINT, signal.SIGTERM):
            previous_handlers[number] = signal.signal(number, interrupted)
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def _follow_up(service: Service, result: Result, answers: Answers) -> Result:
    """Runs the second attempt that a failure offers, such as a kill or a changed plan.

    Returns that attempt's result, or the original result if no attempt was made.
    """
    if result.outcome.succeeded or result.follow_up is None:
        return result
    try:
        plan = result.follow_up.plan()
        is_forced = answers.force and plan.needed_consent is Consent.OVERRIDE and not plan.is_repeated
        if not (is_forced or answers.yes or has_terminal() or plan.is_repeated):
            raise Declined(msg("Add --force to do this too: {what}", what=plan.title))
        return perform(service, result.follow_up, replace(answers, yes=answers.yes or is_forced), plan)
    except Problem as error:
        output.say(error.cause, answers.json)
        return result


def _follow_up_parts(service: Service, result: Result, answers: Answers) -> Result:
    """Follows up each failed part of a result. The whole result succeeds if every part then has."""
    parts: list[Result] = []
    for part in result.parts:
        final = _follow_up(service, part, answers)
        if final is not part and not answers.json:
            _print_part(final)
        parts.append(final)
    if parts and result.rows is None and all(part.outcome.succeeded for part in parts):
        return replace(result, outcome=Outcome.DONE, detail=msg("Done."), parts=tuple(parts))
    return replace(result, parts=tuple(parts))


def _print_part(part: Result) -> None:
    output.say("\n  ".join([f"[{part.outcome.text}] {part.text}", *map(str, part.lines)]))


def perform(service: Service, action: AnyAction, answers: Answers, plan: Plan | None = None) -> Result:
    """Shows the plan, asks for consent if it is needed, and runs the action.

    The parts of the result are printed as they arrive. Raises Declined without consent, and DryRunFinished in a
    dry run.
    """

    def print_step(step: Message) -> None:
        output.say(step, as_json=True)  # Progress always goes to standard error.

    def print_part(part: Result) -> None:
        if not answers.json:
            _print_part(part)

    plan = plan or action.plan()
    if answers.dry_run:
        _show_dry_run(action, plan, answers.json)
        raise DryRunFinished
    is_fresh = True
    consent_given = Consent.NONE if plan.is_repeated else Consent.NAMED
    if plan.needed_consent > consent_given:
        for line in plan_outline.as_lines(plan):
            output.say(line, answers.json)
        if not _is_answered_by_flags(plan, answers):
            plan = _ask(plan, answers.json)
            is_fresh = False
    progress = Progress(say=print_step, tell=print_part, alert=print_step)
    with _cancelled_by_signals(progress):
        result = service.run(action, plan, progress, is_fresh=is_fresh)
    if progress.cancel.is_set():
        return result
    had_failures = not all(part.outcome.succeeded for part in result.parts)
    result = _follow_up_parts(service, result, answers)
    if result.retry and had_failures and all(part.outcome.succeeded for part in result.parts):
        return perform(service, result.retry, answers)  # What was in the way has gone.
    return _follow_up(service, result, answers)


def perform_or_raise(service: Service, action: AnyAction, answers: Answers) -> Result:
    """Performs the action and prints what was done. Raises Refused if it fails, so that the command fails too."""
    result = perform(service, action, answers)
    if not result.outcome.succeeded:
        raise Refused(result.detail)
    output.say("\n  ".join(map(str, [result.text, *result.lines])), answers.json)
    return result


def results_json(parts: Sequence[Result]) -> list[dict[str, object]]:
    entries = []
    for part in parts:
        target_id = part.target.id if part.target else None
        entry: dict[str, object] = {"id": target_id, "outcome": part.outcome, "text": part.detail}
        if part.lines:
            entry["details"] = part.lines
        entries.append(entry)
    return entries


def perform_each(service: Service, action: AnyAction, answers: Answers) -> int:
    """Performs an action that has one part for each target, prints the results and returns the exit code."""
    try:
        result = perform(service, action, answers)
    except Declined:
        raise
    except Problem as error:
        result = Result(Outcome.REFUSED, error.cause, action.target)
    if answers.json:
        parts = result.parts
        if not parts and (result.target or result.lines or not result.outcome.succeeded):
            parts = (result,)
        summary = {} if result.rows is None else {"headline": result.detail, "rows": results_json(result.rows)}
        output.document({"results": results_json(parts), **summary, **(plain(result.details) or {})})
    elif result.rows is not None:
        output.say("\n".join(map(str, [result.detail, *result.lines])))
        for row in result.rows:
            _print_part(row)
    elif not result.parts:
        output.say("\n  ".join(map(str, [result.text, *result.lines])))
    if result.to_paste and not answers.json:
        output.say(f"\n{result.to_paste}")
    return int(not result.outcome.succeeded)

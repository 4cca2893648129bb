"""The one way to carry out a plan: check that it still holds, then run its selected steps."""

import functools
import time
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from tray_app.engine.runner import LAST_CHANCE, Runner
from tray_app.model.actions import Action, AnyAction, Consent, Outcome, P, Plan, Progress, Result, Target
from tray_app.model.problems import Cancelled, Problem, Refused
from tray_app.model.text import Message, msg, verbatim
from tray_app.system import error_log

NOTHING_TO_DO = Result(Outcome.DONE, msg("There is nothing to do."))


def carry_out(action: AnyAction, agreed: Plan, progress: Progress, *, is_fresh: bool = False) -> Result:
    """Runs the plan that the user agreed to, unless it has changed since. Never raises.

    `is_fresh` says that the plan was made just now, with no question in between, so it is not made again.
    """
    if is_fresh or action.checks_itself:
        return _result_of(action, lambda: action.run(agreed, progress))
    return _result_of(action, lambda: _run_if_unchanged(action, agreed, progress, action.run))


def _result_of(action: AnyAction, work: Callable[[], Result]) -> Result:
    """Runs the work, turns any error into a result, and fills in the action's target."""
    try:
        result = work()
    except Exception as error:
        outcome = Outcome.REFUSED if isinstance(error, Refused) else Outcome.FAILED
        result = Result(outcome, error_log.explain(error, type(action).__name__))
    return replace(result, target=result.target or action.target)


def _run_if_unchanged(action: AnyAction, agreed: P, progress: Progress, run: Callable[[P, Progress], Result]) -> Result:
    """Plans again, and runs the new plan if the agreed one covers it, or if it needs no consent."""
    current = action.plan()
    is_covered = agreed.covers(current)
    current = current.with_selection_of(agreed)
    if is_covered or current.needed_consent is Consent.NONE:
        return run(current, progress)
    return Result(Outcome.REFUSED, msg("not done, because the plan has changed"), follow_up=AskAgain(action, agreed))


class AskAgain(Action[Plan], frozen=True):
    """An action whose plan changed after the user agreed to it. The new plan keeps what the user selected."""

    action: AnyAction
    earlier: Plan

    @property
    def key(self) -> str:
        return self.action.key

    @property
    def target(self) -> Target | None:
        return self.action.target

    def plan(self) -> Plan:
        plan: Plan = self.action.plan().with_selection_of(self.earlier)
        return replace(plan, is_repeated=True)

    def run(self, plan: Plan, progress: Progress) -> Result:
        return self.action.run(plan, progress)


class NoOp(Action[Plan], frozen=True):
    """Stands for a target whose result is known in advance, such as one that is already gone."""

    id: str
    result: Result
    is_foreseen: bool = True  # Later steps may run although this one fails.

    @classmethod
    def named(cls, name: str | int, result: Result) -> "NoOp":
        return cls(str(name), replace(result, target=Target(name, verbatim(name))))

    @property
    def key(self) -> str:
        return self.id

    @property
    def target(self) -> Target | None:
        return self.result.target

    def plan(self) -> Plan:
        return Plan(title=self.result.text, consent=Consent.NONE, is_note=True)

    def run(self, plan: Plan, progress: Progress) -> Result:
        return replace(self.result, was_foreseen=self.is_foreseen)


def step(action: AnyAction, plan: Plan | None = None, *, selected: bool = True, is_required: bool = False) -> Plan:
    """The action as a step of a larger plan. If it cannot be planned, the step says why."""
    try:
        plan = plan or action.plan()
    except Problem as error:
        return refused_step(action, error.cause, is_required=is_required)
    return replace(plan, id=action.key, action=action, selected=selected, is_required=is_required)


def refused_step(action: AnyAction, cause: Message, *, is_required: bool = False) -> Plan:
    return step(NoOp(action.key, Result(Outcome.REFUSED, cause, action.target)), is_required=is_required)


def preparation(action: AnyAction, *, is_required: bool = True) -> Plan:
    """Returns the action as a step that runs before the others."""
    return replace(step(action, is_required=is_required), is_preparation=True)


def plan_of(steps: Iterable[Plan], title: Message | None = None, *, in_parallel: bool = False) -> Plan:
    """Returns a plan of these steps. If it has one main step and no title, it takes that step's wording."""
    unique: dict[str, Plan] = {}
    for step_plan in steps:
        unique.setdefault(step_plan.id, step_plan)
    main = [step_plan for step_plan in unique.values() if not (step_plan.is_preparation or step_plan.is_note)]
    if title is None and not unique:
        title = NOTHING_TO_DO.detail
    elif title is None:
        title = main[0].title if len(main) == 1 else msg("Run these steps")
    verbs = {step_plan.verb for step_plan in main}
    return Plan(
        title=title,
        consent=Consent.NONE,
        verb=verbs.pop() if len(verbs) == 1 else msg("C&onfirm"),
        steps=tuple(unique.values()),
        in_parallel=in_parallel,
    )


class Composite(Action[P], frozen=True):
    """An action whose plan is made of other actions. Its result has one part for each of their targets."""

    def run(self, plan: P, progress: Progress) -> Result:
        preparations = [step_plan for step_plan in plan.selected_steps if step_plan.is_preparation]
        for step_plan in preparations:
            result = _run_step(step_plan, progress)
            if result.outcome.succeeded:
                continue
            if step_plan.is_required:
                return result
            progress.alert(result.text)
        if preparations:
            return _run_if_unchanged(self, plan, progress, _run_main_steps)
        return _run_main_steps(plan, progress)


class Batch(Composite[Plan], frozen=True):
    """Several actions under one question. One that fails does not stop the others, unless `is_chain` is set."""

    actions: tuple[AnyAction, ...]
    title: Message | None = None
    in_parallel: bool = False
    is_chain: bool = False
    are_named: bool = True  # False where the user did not name each target
    lines: tuple[Message, ...] = ()

    @property
    def key(self) -> str:
        return " + ".join(action.key for action in self.actions)

    def plan(self) -> Plan:
        steps = (step(action, is_required=self.is_chain) for action in self.actions)
        plan = replace(plan_of(steps, self.title, in_parallel=self.in_parallel), lines=self.lines)
        if not self.are_named and plan.needed_consent is Consent.NAMED:
            return replace(plan, consent=Consent.ASK)
        return plan


def _run_step(step_plan: Plan, progress: Progress) -> Result:
    action = step_plan.action
    assert action

    def work() -> Result:
        progress.stop_if_cancelled()
        return action.run(step_plan, progress)

    return _result_of(action, work)


def _run_main_steps(plan: Plan, progress: Progress) -> Result:
    steps = [step_plan for step_plan in plan.selected_steps if step_plan.action and not step_plan.is_preparation]
    results = _run_side_by_side(steps, progress) if plan.in_parallel else run_in_order(steps, progress)
    flattened: list[Result] = []
    for result in results:
        flattened += result.parts or [result]
    parts = tuple(part for part in flattened if part != NOTHING_TO_DO)
    if not parts:
        return NOTHING_TO_DO
    if all(part.outcome.succeeded for part in parts):
        return Result(Outcome.DONE, msg("Done."), parts=parts)
    return Result(Outcome.FAILED, msg("Some steps failed."), parts=parts)


def _report(result: Result, progress: Progress) -> None:
    if not result.parts and result != NOTHING_TO_DO:  # Parts were reported one by one as they arrived.
        progress.tell(result)


def run_in_order(steps: Sequence[Plan], progress: Progress) -> list[Result]:
    results: list[Result] = []
    is_blocked = False
    for step_plan in steps:
        if is_blocked:
            cause = Cancelled().cause if progress.cancel.is_set() else msg("not done, because an earlier step failed")
            result = Result(Outcome.REFUSED, cause, step_plan.action.target if step_plan.action else None)
        else:
            result = _run_step(step_plan, progress)
            is_blocked = step_plan.is_required and not result.outcome.succeeded
        _report(result, progress)
        results.append(result)
    return results


def _run_side_by_side(steps: Sequence[Plan], progress: Progress) -> list[Result]:
    """Runs the steps in parallel. Each gets one result, even after a cancel or a Ctrl+C."""
    runner = Runner()
    results: dict[str, Result] = {}

    def finished(step_id: str, result: Result) -> None:
        results[step_id] = result
        _report(result, progress)

    try:
        for step_plan in steps:
            assert step_plan.action
            work = functools.partial(_run_step, step_plan, progress)
            runner.start(step_plan.action, work, functools.partial(finished, step_plan.id))
        while not runner.wait(0.05) and not progress.cancel.is_set():
            pass
        deadline = time.monotonic() + LAST_CHANCE
        while not runner.wait(0.05) and time.monotonic() < deadline:  # Short waits let Windows see a Ctrl+C.
            pass
    except KeyboardInterrupt:
        progress.cancel.set()
    runner.abandon()
    return [results[step_plan.id] for step_plan in steps if step_plan.id in results]

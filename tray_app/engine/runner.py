"""Runs actions side by side, and tells the result of each exactly once."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from tray_app.engine.jobs import Job
from tray_app.model.actions import Action, AnyAction, Consent, Outcome, Plan, Progress, Result, Target
from tray_app.model.problems import Cancelled, Problem, Refused
from tray_app.model.text import msg, verbatim
from tray_app.system import error_log

LAST_CHANCE = 3.0  # seconds after a cancel: just long enough to finish a kill


def failure(error: Exception, area: str = "action") -> Result:
    return Result(Outcome.REFUSED if isinstance(error, Refused) else Outcome.FAILED, error_log.explain(error, area))


def result_of(action: AnyAction, plan: Plan | None, progress: Progress) -> Result:
    """Never raises. Without a plan, the action is one that needs no consent."""
    try:
        result = action.run(plan or action.plan(), progress)
    except Exception as error:
        result = failure(error, type(action).__name__)
    return replace(result, target=result.target or action.target)


class Runner:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._under_way: dict[str, tuple[AnyAction, Callable[[Result], object]]] = {}

    def start(self, action: AnyAction, plan: Plan | None, progress: Progress, done: Callable[[Result], object]) -> bool:
        """False if one with the same key is under way; the target is then left to that one."""
        with self._changed:
            if action.key in self._under_way:
                return False
            entry = self._under_way[action.key] = action, done
        Job(type(action).__name__, lambda: self._finish(entry, result_of(action, plan, progress)))
        return True

    def _finish(self, entry: tuple[AnyAction, Callable[[Result], object]], result: Result) -> None:
        action, done = entry
        with self._changed:
            if self._under_way.get(action.key) is entry:
                del self._under_way[action.key]
                self._changed.notify_all()
                done(result)

    def wait(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._under_way, timeout)

    def abandon(self) -> None:
        """For a program that must exit now: what is still under way gets its result too."""
        with self._changed:
            for entry in list(self._under_way.values()):
                cause = msg("interrupted before the outcome was known")
                self._finish(entry, Result(Outcome.FAILED, cause, entry[0].target))


def run_together(actions: Sequence[AnyAction], progress: Progress, plans: Sequence[Plan] = ()) -> list[Result]:
    """One result for each target, in their order, even after a cancel or a Ctrl+C."""
    runner, results, begun = Runner(), dict[str, Result](), set[str]()

    def start(action: AnyAction, plan: Plan | None) -> None:
        if action.key not in begun:
            begun.add(action.key)
            runner.start(action, plan, progress, lambda result: progress.tell(results.setdefault(action.key, result)))

    try:
        for action, plan in itertools.zip_longest(actions, plans):
            start(action, plan)
        patience = LAST_CHANCE
        while patience > 0:
            began = time.monotonic()
            if runner.wait(0.05):
                break
            patience -= (time.monotonic() - began) * progress.cancel.is_set()
    except KeyboardInterrupt:
        progress.cancel.set()
    runner.abandon()
    return [results[key] for key in dict.fromkeys(action.key for action in actions) if key in results]


def summed_up(parts: Sequence[Result]) -> Result:
    if all(part.outcome.succeeded for part in parts):
        return Result(Outcome.DONE, msg("Done.") if parts else msg("There is nothing to do."), parts=tuple(parts))
    return Result(Outcome.FAILED, msg("Not all of it could be done."), parts=tuple(parts))


class TogetherPlan(Plan, frozen=True, kw_only=True):
    plans: list[Plan]


class Together(Action[TogetherPlan], frozen=True):
    """Several actions under one consent: the strictest that any of them needs."""

    actions: tuple[AnyAction, ...]
    are_named: bool = True

    def plan(self) -> TogetherPlan:
        plans = [action.plan() for action in self.actions]
        lines = tuple(line for plan in plans for line in (*plan.lines, plan.title))
        consent = max((plan.consent for plan in plans), key=lambda consent: consent.value, default=Consent.NONE)
        consent = Consent.ASK if consent is Consent.NAMED and not self.are_named else consent
        return TogetherPlan(title=msg("Do all of this?"), lines=lines, consent=consent, plans=plans)

    def run(self, plan: TogetherPlan, progress: Progress) -> Result:
        return summed_up(run_together(self.actions, progress, plan.plans))


class InTurnPlan(Plan, frozen=True, kw_only=True):
    steps: list[Plan | Result]  # a result for each that could not be planned


class InTurn(Action[InTurnPlan], frozen=True):
    """Several actions under one consent, one after the other. One that is refused does not stop the rest."""

    actions: tuple[AnyAction, ...]

    def plan(self) -> InTurnPlan:
        steps: list[Plan | Result] = []
        for action in self.actions:
            try:
                steps.append(action.plan())
            except Problem as error:
                steps.append(Result(Outcome.REFUSED, error.cause, action.target))
        plans = [step for step in steps if isinstance(step, Plan)]
        lines = [
            line for step in steps for line in ((*step.lines, step.title) if isinstance(step, Plan) else [step.text])
        ]
        is_one = len(plans) == len(steps) == 1
        return InTurnPlan(
            title=lines.pop() if is_one else msg("Do all of this?"),
            lines=tuple(lines),
            consent=max((plan.consent for plan in plans), key=lambda consent: consent.value, default=Consent.NONE),
            verb=plans[0].verb if plans else msg("&Go ahead"),
            steps=steps,
        )

    def run(self, plan: InTurnPlan, progress: Progress) -> Result:
        results: list[Result] = []
        for action, step in zip(self.actions, plan.steps, strict=True):
            step = replace(failure(Cancelled()), target=action.target) if progress.cancel.is_set() else step
            result = result_of(action, step, progress) if isinstance(step, Plan) else step
            results += result.parts or [result]
            if not result.parts:  # which have been told singly
                progress.tell(result)
        return summed_up(results)


class Foregone(Action[Plan], frozen=True):
    """Stands for a named target to which there is nothing to do."""

    name: str | int
    result: Result

    @property
    def key(self) -> str:
        return f"foregone {self.name}"

    @property
    def target(self) -> Target:
        return Target(self.name, verbatim(self.name))

    def plan(self) -> Plan:
        return Plan(title=replace(self.result, target=self.target).text, consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        return self.result

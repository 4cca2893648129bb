"""Quitting DSH, now or once it is idle."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.engine.runner import run_together, summed_up
from tray_app.features.hosts import QuitHost, wait_until_idle, what_a_wait_leaves
from tray_app.model.actions import Action, AnyAction, Consent, Plan, Progress, Result
from tray_app.model.findings import bulk_actions
from tray_app.model.problems import Refused
from tray_app.model.reports import Report, Verdict
from tray_app.model.text import Message, msg, plural


class QuitPlan(Plan, frozen=True, kw_only=True):
    hosts: tuple[Host, ...]
    stops: tuple[AnyAction, ...]


class QuitDsh(Action[QuitPlan], frozen=True):
    """`look` gives a fresh report with its hosts. With `shown`, the user has said yes to that earlier report."""

    look: Callable[[], tuple[Report, Sequence[Host]]]
    shown: Report | None = None
    also_stop: bool = False
    quit_knowingly: set[int] = set()  # for these hosts, no notice need say what the quit cut off
    may_ask: bool = True

    def plan(self) -> QuitPlan:
        report, hosts = self.look()
        stops, known = bulk_actions(report.findings), {finding.key for finding in (self.shown or report).findings}
        lines = [reason.text for reason in report.reasons_to_ask(set()) if reason.key not in known]
        consent = Consent.ASK if hosts and (lines or not self.shown) else Consent.NONE
        if hosts and report.verdict is Verdict.NO_EXIT:
            consent = Consent.OVERRIDE
            lines.append(msg("DSH would not start again, and its agent could still mend that now."))
        option = plural("Stop {n} orphan or leftover too?", "Stop {n} orphans and leftovers too?", len(stops))
        return QuitPlan(
            title=msg("Quit DSH?"),
            lines=tuple(lines),
            consent=consent if self.may_ask else Consent.NONE,
            verb=msg("&Quit DSH"),
            option=option if stops and not self.shown else None,
            has_option=self.also_stop,
            hosts=tuple(hosts),
            stops=tuple(
                stop
                for stop in stops
                if not self.shown or stop.key in {s.key for s in bulk_actions(self.shown.findings)}
            ),
        )

    def run(self, plan: QuitPlan, progress: Progress) -> Result:
        self.quit_knowingly.update(host.pid for host in plan.hosts)
        results = run_together([*(plan.stops if plan.has_option else ()), *map(QuitHost, plan.hosts)], progress)
        self.quit_knowingly.difference_update(r.target.id for r in results if r.target and not r.outcome.succeeded)
        return summed_up(results)


class QuitWhenIdle(Action[QuitPlan], frozen=True):
    dsh: DshFacts
    quit: QuitDsh

    @property
    def label(self) -> Message:
        return msg("Quit when &idle")

    def plan(self) -> QuitPlan:
        plan = self.quit.plan()
        return replace(
            plan,
            title=msg("Quit DSH once it is idle?"),
            lines=(*what_a_wait_leaves(self.dsh.fresh()), *plan.lines),
            consent=Consent.ASK if plan.hosts and plan.consent is Consent.NONE else plan.consent,
            verb=self.label,
        )

    def run(self, plan: QuitPlan, progress: Progress) -> Result:
        wait_until_idle(self.dsh, progress)
        now, agreed = self.quit.plan(), {stop.key for stop in plan.stops}
        if now.consent is Consent.OVERRIDE and plan.consent is not Consent.OVERRIDE:
            raise Refused(msg("DSH would not start again, and its agent could still mend that now."))
        hosts, stops = (
            (it for it in now.hosts if it.pid in {h.pid for h in plan.hosts}),
            (s for s in now.stops if s.key in agreed),
        )
        return self.quit.run(replace(plan, hosts=tuple(hosts), stops=tuple(stops)), progress)

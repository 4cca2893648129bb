"""Quitting DSH, now or once it is idle."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.engine.steps import Composite, preparation, step
from tray_app.features.hosts import QuitHost, WaitUntilIdle
from tray_app.model.actions import Consent, Plan, Progress, Result, Target
from tray_app.model.findings import Topic, bulk_actions
from tray_app.model.reports import Report, Verdict
from tray_app.model.text import Message, msg


class QuitRequest(Struct, frozen=True):
    """What the user saw and chose when they asked to quit DSH."""

    look: Callable[[], tuple[Report, Sequence[Host]]]  # gives a fresh report, with its hosts
    shown: Report  # what the user has read
    has_agreed: bool = False  # the user pressed Quit below that report, so only news needs a question
    also_stop: bool = False  # also stop the orphans and leftovers of that report
    may_ask: bool = True
    confirmed_quit_pids: set[int] = set()  # for these hosts, no notice need say what the quit cut off


class QuitPlan(Plan, frozen=True, kw_only=True):
    news: frozenset[str]  # the keys of the findings that the user had not read

    def has_same_effect(self, current: "QuitPlan") -> bool:
        """Compares the findings by key, because their text holds times and sizes that change by themselves."""
        return current.news <= self.news


class QuitKnowingly(QuitHost, frozen=True, kw_only=True):
    """Quits a host, and records that the user knew what this would interrupt, so that no notice repeats it."""

    confirmed_quit_pids: set[int]

    def run(self, plan: Plan, progress: Progress) -> Result:
        self.confirmed_quit_pids.add(self.host.pid)
        try:
            return super().run(plan, progress)
        finally:
            if self.host.process():  # The quit has failed or was cancelled.
                self.confirmed_quit_pids.discard(self.host.pid)


class QuitDsh(Composite[QuitPlan], frozen=True):
    """Quits every host. It asks first if a fresh report has something that the user has not read."""

    request: QuitRequest

    def _stops(self) -> Iterator[Plan]:
        """Yields a step for each orphan and leftover that was shown, selected only if the user asked to stop it."""
        for action in bulk_actions(self.request.shown.findings):
            yield step(action, selected=self.request.also_stop)

    def plan(self) -> QuitPlan:
        request = self.request
        report, hosts = request.look()
        known = {finding.key for finding in request.shown.findings}
        news = [reason for reason in replace(report, seen=frozenset()).reasons_to_ask() if reason.key not in known]
        lines = [finding.text for finding in report.findings if finding in news or finding.kind.topic is Topic.ENDING]
        quits = [step(QuitKnowingly(host, confirmed_quit_pids=request.confirmed_quit_pids)) for host in hosts]
        stops = list(self._stops())

        consent = Consent.NONE
        if (hosts and news) or (not request.has_agreed and (hosts or stops)):
            consent = Consent.ASK
        if hosts and report.verdict is Verdict.NO_EXIT:
            consent = Consent.OVERRIDE
            lines.append(msg("DSH would not start again. While it is running, its agent can still fix that."))
        return QuitPlan(
            title=msg("Quit DSH"),
            lines=tuple(lines),
            consent=consent if request.may_ask else Consent.NONE,
            verb=msg("&Quit DSH"),
            steps=(*stops, *quits),
            in_parallel=True,
            news=frozenset(reason.key for reason in news),
        )


class QuitWhenIdle(QuitDsh, frozen=True):
    dsh: DshFacts

    @property
    def label(self) -> Message:
        return msg("Quit when &idle")

    @property
    def key(self) -> str:
        return "quit when idle"

    @property
    def target(self) -> Target:
        return Target("quit", msg("Quit DSH once it is idle"))

    def plan(self) -> QuitPlan:
        plan = super().plan()
        if not any(isinstance(item.action, QuitHost) for item in plan.steps):
            return plan
        return replace(
            plan,
            title=msg("Quit DSH once it is idle"),
            consent=max(plan.consent, Consent.ASK),
            verb=self.label,
            steps=(preparation(WaitUntilIdle(self.dsh)), *plan.steps),
            news=frozenset(),  # The turns are expected to change things while Closeout waits.
        )

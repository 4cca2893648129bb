"""What only the tray needs: the standing check, and jobs for what it reads and does."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from tray_app.dsh.digests import Digests
from tray_app.dsh.hosts import Host
from tray_app.engine import runner, stored
from tray_app.engine.jobs import Job
from tray_app.engine.steps import Batch
from tray_app.features import quit, relay
from tray_app.model.actions import AnyAction, Plan, Progress, Result
from tray_app.model.findings import Finding
from tray_app.model.reports import Report
from tray_app.model.state import Hold, Listener, State
from tray_app.model.text import Message
from tray_app.model.views import (
    Layout,
    RunningView,
)
from tray_app.service.requests import Service
from tray_app.system import folders, inhibitors, programs
from tray_app.system.error_log import explain

T = TypeVar("T")


class _StoredLayout(stored.Versioned, frozen=True):
    layout: Layout = Layout()


class TrayService(Service):
    """Also keeps the check before quit current. What it adds returns at once, unless it says otherwise."""

    def __init__(self, listener: Listener) -> None:
        super().__init__()
        self._dsh.readers.table.shares_ancestry = Digests.leaves_heavy_work_to_helpers = True
        self._listener = listener
        self._runner = runner.Runner()
        self.layout = Layout()
        self._inhibitors = inhibitors.Inhibitors()
        self.watch = quit.Watch(self._dsh, listener)

    def start(self) -> None:
        self.watch.monitor.start()

    def on_start(self, welcome: Callable[[], object] | None) -> None:
        """Once, as the tray starts. `welcome` is called if that is its first start."""

        def work() -> None:
            self.layout = (stored.load_or_none(folders.data() / "window.json", _StoredLayout) or _StoredLayout()).layout
            programs.widen_path()
            self.refresh()
            Job("relay", lambda: relay.serve(self._dsh))
            if welcome and self.watch.seen.is_first_time("welcome"):
                welcome()

        Job("start", work)

    def remember(self, layout: Layout) -> None:
        self.layout = layout
        Job("layout", lambda: stored.save(folders.data() / "window.json", _StoredLayout(layout)))

    def running(self, state: State) -> RunningView:
        """It reads, so it belongs off the UI thread."""
        return quit.view_running(self._dsh, state, self.watch.seen.looked_at)

    def note_looked(self) -> None:
        Job("looked", self.watch.seen.note_looked)

    def open_as_text(self, path: Path) -> None:
        Job("open", lambda: programs.open_as_text(path))

    def stop(self) -> None:
        """Waits a little, so that an action that is under way can wind up."""
        self.watch.stop()
        self._runner.wait(runner.LAST_CHANCE)

    def hold_session_end(self, reason: str | None, has_hosts: bool, window: int) -> None:
        """With a reason, a logout waits. With hosts, a shutdown leaves time to quit them."""
        held = self._inhibitors
        if (held.reason, held.delays_shutdown) != (reason, has_hosts):
            held.reason = reason
            held.delays_shutdown = has_hosts
            if window:
                inhibitors.block_windows_logout(window, reason)
            else:
                Job("inhibit", held.apply)

    def refresh(self) -> None:
        self.watch.monitor.refresh_all()

    def set_on_screen(self, is_on_screen: bool, shows_unsaved: bool = True) -> None:
        self.watch.monitor.is_on_screen = is_on_screen
        self.watch.wants_unsaved = is_on_screen and shows_unsaved
        self.watch.monitor.request()

    def dismiss(self, finding: Finding, is_dismissed: bool) -> None:
        self.watch.dismiss(finding.signature, is_dismissed)

    def begin(
        self, action: AnyAction, plan: Plan, progress: Progress, done: Callable[[Result], object], *, is_fresh: bool
    ) -> bool:
        """Runs it in a job, then looks again. False if the same action is already under way."""

        def finished(result: Result) -> None:
            done(result)
            self.refresh()

        return self._runner.start(action, lambda: self.run(action, plan, progress, is_fresh=is_fresh), finished)

    def stop_all(self, stops: Sequence[AnyAction]) -> AnyAction:
        return Batch(tuple(stops), in_parallel=True)

    def _quit_request(self, shown: State, also_stop: bool, at_once: bool) -> "quit.QuitRequest":
        def look() -> tuple[Report, list[Host]]:
            return (shown if at_once else self.watch.look_now()).report, self.watch.hosts

        return quit.QuitRequest(
            look,
            shown.report,
            has_agreed=True,
            also_stop=also_stop,
            may_kill=not at_once,  # The dialog then asks first.
            may_ask=not at_once,
            quit_knowingly=self.watch.quit_knowingly,
        )

    def quit_now(self, shown: State, also_stop: bool, at_once: bool) -> AnyAction:
        """`at_once` is for a logout, which leaves no time to look or ask again."""
        return quit.QuitDsh(self._quit_request(shown, also_stop, at_once))

    def quit_when_idle(self, shown: State, also_stop: bool) -> AnyAction:
        return quit.QuitWhenIdle(self._quit_request(shown, also_stop, at_once=False), self._dsh)

    def let_go(self, hold: Hold) -> None:
        """The user's yes to a held quit."""
        self.watch.quit_knowingly.add(hold.pid)
        hold.answer(True)


def in_job(name: str, work: Callable[[], T], done: Callable[[T], object], failed: Callable[[Message], object]) -> None:
    """How the tray reads anything. Either callback is called on the job's thread."""

    def run() -> None:
        try:
            value = work()
        except Exception as error:
            failed(explain(error, name))
        else:
            done(value)

    Job(name, run)

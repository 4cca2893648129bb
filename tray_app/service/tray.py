"""What only the tray needs: a check that is kept up to date, and background jobs for reading and acting."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from tray_app import __version__
from tray_app.dsh.digests import Digests
from tray_app.dsh.hosts import Host
from tray_app.dsh.last_words import last_words
from tray_app.dsh.session_facts import named_log
from tray_app.engine import runner, settings, stored
from tray_app.engine.jobs import Job, attempt
from tray_app.engine.steps import Batch
from tray_app.features import app_report, end_day, quit, relay, setup, watch
from tray_app.model.actions import AnyAction, Plan, Progress, Result
from tray_app.model.findings import Finding
from tray_app.model.options import SaveChoices
from tray_app.model.reports import Report
from tray_app.model.state import Hold, Listener, State
from tray_app.model.text import Message
from tray_app.model.views import LastWords, Layout, RunningView
from tray_app.service.requests import Service
from tray_app.system import inhibitors, programs
from tray_app.system.error_log import explain

T = TypeVar("T")


class _StoredLayout(stored.Document):
    file = stored.OwnFile.WINDOW
    layout: Layout = Layout()


class TrayService(Service):
    """A service that also keeps the check before quit up to date.

    The methods that this class adds return at once, unless their docstring says otherwise.
    """

    def __init__(self, listener: Listener) -> None:
        super().__init__()
        self._dsh.readers.table.shares_ancestry = True
        Digests.leaves_heavy_work_to_helpers = True
        self._listener = listener
        self._runner = runner.Runner()
        self.layout = Layout()
        self._inhibitors = inhibitors.Inhibitors()
        self.watch = watch.Watch(self._dsh, listener)

    def start(self) -> None:
        self.watch.monitor.start()

    def on_start(self, welcome: Callable[[], object] | None) -> None:
        """Does the tray's start-up work in the background. Calls `welcome` if the tray has never run before."""

        def work() -> None:
            self.layout = _StoredLayout.read().layout
            attempt(settings.save_if_migrated, None)
            programs.widen_path()
            if self.watch.seen.is_first_time(f"update to {__version__}"):
                setup.update_installed(self._dsh.home)
            self.refresh()
            Job("relay", lambda: relay.serve(self._dsh))
            if welcome and self.watch.seen.is_first_time("welcome"):
                welcome()

        Job("start", work)

    def remember(self, layout: Layout) -> None:
        """Saves the main window's size and page."""
        self.layout = layout
        Job("layout", _StoredLayout(layout).save_if_possible)

    def running(self, state: State) -> RunningView:
        """Returns the content of the Running page. It reads from the disk, so do not call it on the UI thread."""
        return app_report.view_running(self._dsh, state)

    def last_words(self, session: str) -> LastWords:
        """Reads a log, so do not call it on the UI thread."""
        return last_words(named_log(self._dsh, session))

    def open_as_text(self, path: Path) -> None:
        Job("open", lambda: programs.open_as_text(path))

    def stop(self) -> None:
        """Stops watching, then waits briefly so that a running action can finish."""
        self.watch.stop()
        self._runner.wait(runner.LAST_CHANCE)

    def hold_session_end(self, reason: str | None, has_hosts: bool, window: int) -> None:
        """Asks the system to delay a logout or a shutdown.

        A logout waits if there is a reason. A shutdown leaves time to quit the hosts, if there are any.
        `window` is a native window handle on Windows, and 0 elsewhere.
        """
        current = self._inhibitors
        if current.reason == reason and current.delays_shutdown == has_hosts:
            return
        current.reason = reason
        current.delays_shutdown = has_hosts
        if window:
            inhibitors.block_windows_logout(window, reason)
        else:
            Job("inhibit", current.apply)

    def refresh(self) -> None:
        self.watch.refresh_all()

    def set_on_screen(self, is_on_screen: bool, shows_unsaved: bool = True) -> None:
        """Tells the monitor whether a window is visible, and whether that window shows unsaved work."""
        self.watch.monitor.is_on_screen = is_on_screen
        self.watch.wants_unsaved = is_on_screen and shows_unsaved
        self.watch.monitor.request()

    def dismiss(self, finding: Finding, is_dismissed: bool) -> None:
        self.watch.dismiss(finding.signature, is_dismissed)

    def begin(
        self, action: AnyAction, plan: Plan, progress: Progress, done: Callable[[Result], object], *, is_fresh: bool
    ) -> bool:
        """Runs the action in a job, then checks again. Returns False if the same action is already running."""

        def finished(result: Result) -> None:
            done(result)
            self.refresh()

        return self._runner.start(action, lambda: self.run(action, plan, progress, is_fresh=is_fresh), finished)

    def stop_all(self, stops: Sequence[AnyAction]) -> AnyAction:
        return Batch(tuple(stops), in_parallel=True)

    def _quit_request(self, shown: State, at_once: bool) -> "quit.QuitRequest":
        def check_again() -> tuple[Report, list[Host]]:
            state = shown if at_once else self.watch.check_now()
            return state.report, self.watch.hosts

        return quit.QuitRequest(
            check_again,
            shown.report,
            has_agreed=True,
            may_ask=not at_once,
            confirmed_quit_pids=self.watch.confirmed_quit_pids,
        )

    def quit_now(self, shown: State, at_once: bool) -> AnyAction:
        """Returns the action that quits DSH. `at_once` is for a logout, which leaves no time to check or ask again."""
        return quit.QuitDsh(self._quit_request(shown, at_once))

    def quit_when_idle(self, shown: State) -> AnyAction:
        return quit.QuitWhenIdle(self._quit_request(shown, at_once=False), self._dsh)

    def end_day_in_tray(self) -> AnyAction:
        confirmed = self.watch.confirmed_quit_pids
        return end_day.EndDay(self._dsh, SaveChoices(), waits=True, confirmed_quit_pids=confirmed)

    def allow_held_quit(self, hold: Hold) -> None:
        """Lets a held quit go ahead, because the user has agreed to it."""
        self.watch.confirmed_quit_pids.add(hold.pid)
        hold.answer(True)


def in_job(name: str, work: Callable[[], T], done: Callable[[T], object], failed: Callable[[Message], object]) -> None:
    """Runs `work` in a background job, which is how the tray reads anything.

    Both callbacks are called on the job's thread.
    """

    def run() -> None:
        try:
            value = work()
        except Exception as error:
            failed(explain(error, name))
        else:
            done(value)

    Job(name, run)

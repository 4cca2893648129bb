"""Stops from the popup and the menu, and where their outcomes appear."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from tray_app.actions.stopping import Result, Stop, Stopper
from tray_app.actions.stops import stop_for
from tray_app.browser.attribution import State as WindowState
from tray_app.browser.windows import Window
from tray_app.report import Finding
from tray_app.text import clock, tr
from tray_app.ui.threads import on_ui_thread
from tray_app.ui.widgets import ask
from tray_app.watch.monitor import Monitor
from tray_app.watch.topics import BROWSER

# Some systems show one notification at a time, so outcomes that arrive close together share one.
_GATHER_MS = 3000


def _warning(finding: Finding) -> str:
    target = finding.next and finding.next.target
    if not isinstance(target, Window):
        return tr("It may be an editor or a browser that you opened yourself. Unsaved work in it would be lost.")
    tabs = tr("Tabs that you opened in that window may close with it.")
    if target.attribution.state is not WindowState.LIKELY_ORPHAN:
        return tr("DSH may still want to use it.") + "\n" + tabs
    guess = tr(
        "This is a guess from timing: {session} asked for a window at {called} and was interrupted, and "
        "this one opened "
        "at {opened}. It may belong to another program.",
        session=target.attribution.conversation,
        called=clock(target.attribution.called_at or 0, "%H:%M:%S"),
        opened=clock(target.identity.created_at_ms, "%H:%M:%S"),
    )
    return f"{guess}\n{tabs}"


class Stops(QObject):
    def __init__(
        self,
        monitor: Monitor,
        show: Callable[[Result], bool],
        notify: Callable[[list[str]], None],
        changed: Callable[[], None],
    ) -> None:
        """`show` says whether the user has the outcome before their eyes; if not, it goes to `notify`."""
        super().__init__()
        self._monitor, self._show, self._notify, self._changed = monitor, show, notify, changed
        self._stopper = Stopper(lambda result: on_ui_thread(lambda: self._arrived(result)))
        self._under_way: dict[object, tuple[str, Callable[[Result], object] | None]] = {}
        self._untold: list[str] = []
        self._shown_early: list[str] = []  # in the popup, while other stops are still under way
        self._gathering = QTimer(self, singleShot=True, interval=_GATHER_MS)
        self._gathering.timeout.connect(self._tell)

    @property
    def stopping(self) -> frozenset[str]:
        return frozenset(finding_key for finding_key, _ in self._under_way.values())

    def begin(self, stop: Stop, finding_key: str = "", then: Callable[[Result], object] | None = None) -> None:
        if stop.key not in self._under_way:
            self._under_way[stop.key] = finding_key, then
            self._stopper.stop([stop])
            self._changed()

    def stop(self, finding: Finding, confirmed: bool = False) -> None:
        assert finding.next
        self.begin(stop_for(finding.next.target, confirmed, self._monitor.fresh_facts), finding.key)

    def confirm_and_stop(self, finding: Finding) -> None:
        ask(tr("Stop it?"), f"{finding.text}\n\n{_warning(finding)}", tr("&Stop"), lambda: self.stop(finding, True))

    def _arrived(self, result: Result) -> None:
        _, then = self._under_way.pop(result.stop.key)
        (self._shown_early if self._show(result) else self._untold).append(str(result.text))
        if not self._under_way:
            self._shown_early.clear()
            self._tell()
        elif not self._gathering.isActive():
            self._gathering.start()
        self._monitor.request(BROWSER, urgent=True)
        self._changed()
        if then:
            then(result)

    def repeat_unread(self) -> None:
        """Closing the popup half-way through takes its outcomes with it, so the notification has them all."""
        self._untold += self._shown_early
        self._shown_early = []

    def _tell(self) -> None:
        self._gathering.stop()
        if self._untold:
            lines, self._untold = self._untold, []
            self._notify(lines)

    def finish(self) -> None:
        """A process that was asked to end gets its kill even if Closeout is quit meanwhile."""
        self._stopper.wait(3)

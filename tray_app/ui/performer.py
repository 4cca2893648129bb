"""The one way in which the tray carries out an action: plan, confirm, run, and show the result."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QGuiApplication

from tray_app.model.actions import AnyAction, Outcome, Plan, Progress, Result, done
from tray_app.model.text import Message, msg, tr
from tray_app.service import TrayService
from tray_app.ui.kit.windows import present
from tray_app.ui.outcome_bar import OutcomeBar
from tray_app.ui.outcomes import Outcomes
from tray_app.ui.threads import in_background, on_ui_thread

if TYPE_CHECKING:
    from tray_app.ui.plan_dialog import PlanDialog

# A row that is about to go shows its success for this long, and so cannot be clicked a second time.
_SUCCESS_KEPT_MS = 5000
_MAX_SUCCESSES = 3  # that are listed one by one


class Stage(NamedTuple):
    """The step that an action with numbered steps is at."""

    number: int
    total: int
    text: str = ""


class Performer(QObject):
    """Carries out actions for all windows, and keeps the same action from running twice at once."""

    changed = Signal()
    began = Signal()

    def __init__(self, service: TrayService, notify: Callable[[list[str]], None]) -> None:
        super().__init__()
        self.service = service
        self.notify = notify
        self.outcomes = Outcomes(notify)
        self.dialogs: dict[str, PlanDialog] = {}  # the open ones, by the action's key
        # The keys of the actions between their click and their result, except while the user is being asked.
        self.under_way: set[str] = set()
        self.waiting: dict[str, Progress] = {}  # those among them that wait for DSH to become idle
        self.stages: dict[str, Stage] = {}
        self.results: dict[str, Result] = {}  # the last result of each action, for its row

    def new_bar(self) -> OutcomeBar:
        bar = OutcomeBar()
        bar.undo_chosen.connect(lambda action: self.perform(action, bar, has_consent=True))
        return bar

    def set_waiting(self, key: str, progress: Progress, is_waiting: bool) -> None:
        if is_waiting:
            self.waiting[key] = progress
        else:
            self.waiting.pop(key, None)
        self.changed.emit()

    def cancel_waits(self) -> None:
        for progress in self.waiting.values():
            progress.cancel.set()

    def keep_result(self, key: str, result: Result) -> None:
        def forget() -> None:
            if self.results.get(key) is result:
                del self.results[key]
                self.changed.emit()

        self.results[key] = result
        if result.outcome.succeeded:
            QTimer.singleShot(_SUCCESS_KEPT_MS, self, forget)

    def forget_results(self) -> None:
        self.results.clear()

    def request(self, make: Callable[[], AnyAction], bar: OutcomeBar, **options: Any) -> None:
        """Makes the action in the background, because that reads from the disk, then performs it."""
        in_background(make, lambda action: self.perform(action, bar, **options), bar.fail)

    def perform(
        self,
        action: AnyAction,
        bar: OutcomeBar,
        *,
        has_consent: bool = False,
        plan: Plan | None = None,
        agreed: Callable[[], object] = lambda: None,
        then: Callable[[Result], object] = lambda _: None,
    ) -> None:
        """Plans the action, asks the user if necessary, runs it, and shows the result in `bar`.

        With `has_consent`, or a `plan` that the user has edited, the user has agreed already. `agreed` is called just
        before the action runs, and `then` with its result.
        """
        attempt = _Attempt(self, action, bar, has_consent=has_consent, agreed=agreed, then=then)

        self.began.emit()
        if action.key in self.dialogs:
            present(self.dialogs[action.key])
        elif action.key in self.under_way:
            if action.key not in bar.running:
                bar.tell(tr("That is already running."))
        elif plan:
            attempt.run(plan, is_fresh=True)
        else:
            attempt.make_plan()


class _Attempt:
    """One action on its way from the plan, through the user's answer, to the result."""

    def __init__(
        self,
        performer: Performer,
        action: AnyAction,
        bar: OutcomeBar,
        *,
        has_consent: bool,
        agreed: Callable[[], object],
        then: Callable[[Result], object],
    ) -> None:
        self._performer = performer
        self._action = action
        self._bar = bar
        self._has_consent = has_consent
        self._agreed = agreed
        self._then = then
        self._heading = ""
        self._progress = Progress(
            say=lambda step: on_ui_thread(lambda: self._say(step), bar),
            advance=lambda number, total: on_ui_thread(lambda: self._show_stage(Stage(number, total))),
            tell=lambda part: on_ui_thread(lambda: self._show_part(part), bar),
            alert=lambda text: on_ui_thread(lambda: performer.notify([str(text)])),
            set_waiting=lambda waits: on_ui_thread(lambda: performer.set_waiting(action.key, self._progress, waits)),
        )

    def make_plan(self) -> None:
        """Makes the plan in the background, then runs it or asks the user about it."""

        def refused(cause: Message) -> None:
            self._on_result(Result(Outcome.REFUSED, cause, self._action.target))

        self._mark_busy()
        in_background(self._action.plan, self._on_plan, refused)

    def run(self, plan: Plan, is_fresh: bool) -> None:
        def finished(result: Result) -> None:
            on_ui_thread(lambda: self._on_result(result))

        self._heading = f"{plan.title}\n" if plan.steps else ""
        self._mark_busy()
        self._agreed()
        self._performer.service.begin(self._action, plan, self._progress, finished, is_fresh=is_fresh)

    def _say(self, step: Message) -> None:
        stage = self._performer.stages.get(self._action.key)
        if stage:
            self._show_stage(stage._replace(text=str(step)))
        else:
            self._bar.say(f"{self._heading}{step}")

    def _show_stage(self, stage: Stage) -> None:
        self._performer.stages[self._action.key] = stage
        self._performer.changed.emit()

    def _show_part(self, part: Result) -> None:
        is_cancelled = self._progress.cancel.is_set() and part.outcome is Outcome.REFUSED
        if not is_cancelled:
            self._performer.outcomes.add(part, self._bar)

    def _mark_busy(self) -> None:
        self._performer.under_way = self._performer.under_way | {self._action.key}
        self._performer.results.pop(self._action.key, None)
        self._bar.begin(self._action.key, self._progress)
        self._performer.changed.emit()

    def _mark_idle(self, undo: AnyAction | None = None) -> None:
        self._performer.under_way = self._performer.under_way - {self._action.key}
        self._performer.stages.pop(self._action.key, None)
        self._bar.end(self._action.key, undo)
        self._performer.changed.emit()

    def _on_plan(self, plan: Plan) -> None:
        if self._progress.cancel.is_set():
            self._mark_idle()
        elif self._has_consent or not (plan.needs_dialog or plan.is_repeated):
            self.run(plan, is_fresh=True)
        else:
            self._mark_idle()
            self._ask(plan)

    def _ask(self, plan: Plan) -> None:
        from tray_app.ui.plan_dialog import PlanDialog  # The idle tray does not need it.

        dialog = PlanDialog(plan, self._on_answer, self._bar.window())
        self._performer.dialogs[self._action.key] = dialog
        present(dialog)

    def _on_answer(self, agreed_plan: Plan | None) -> None:
        del self._performer.dialogs[self._action.key]
        if agreed_plan:
            self.run(agreed_plan, is_fresh=False)

    def _on_result(self, result: Result) -> None:
        if result.rows is not None:  # The popup shows these.
            if not self._bar.window().isVisible():
                self._performer.notify([str(row.text) for row in (result, *result.rows)])
        elif not result.parts:  # Parts have already been shown, one by one.
            self._performer.outcomes.add(result, self._bar)
        elif self._progress.cancel.is_set() and not result.outcome.succeeded:
            self._performer.outcomes.add(done(msg("Cancelled. The remaining steps did not run.")), self._bar)
        if result.rows is None and len(result.parts) > _MAX_SUCCESSES and result.outcome.succeeded:
            self._bar.drop_plain_successes()
            self._bar.tell(tr("All {count} steps are done.", count=len(result.parts)))
        if result.to_paste:
            QGuiApplication.clipboard().setText(result.to_paste)
            self._bar.tell(tr("The prompt was copied."))
        undo = result.undo
        if not undo and len(result.parts) == 1:
            undo = result.parts[0].undo
        if not undo:  # After an undo, the row's button must work again at once.
            has_one_part = len(result.parts) == 1 and result.rows is None
            self._performer.keep_result(self._action.key, result.parts[0] if has_one_part else result)
        self._mark_idle(undo)
        if not self._performer.under_way:
            self._performer.outcomes.all_done()
        self._bar.finished.emit()
        self._then(result)
        for part in (result, *result.parts):
            if part.follow_up:
                self._performer.perform(part.follow_up, self._bar)

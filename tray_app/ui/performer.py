"""The one way in which the tray carries out an action: plan, confirm, run, and show the result."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QGuiApplication

from tray_app.model.actions import AnyAction, Consent, Outcome, Plan, Progress, Result
from tray_app.model.text import tr
from tray_app.service import TrayService
from tray_app.ui.outcome_bar import OutcomeBar
from tray_app.ui.outcomes import Outcomes
from tray_app.ui.plan_dialog import PlanDialog
from tray_app.ui.threads import in_background, on_ui_thread
from tray_app.ui.widgets import present


class Performer(QObject):
    changed = Signal()
    began = Signal()

    def __init__(self, service: TrayService, notify: Callable[[list[str]], None]) -> None:
        super().__init__()
        self._service = service
        self._notify = notify
        self.outcomes = Outcomes(notify)
        self._asking: dict[str, PlanDialog] = {}
        self.under_way: set[str] = set()  # by key, from the click to the result, except while the user is asked

    def new_bar(self) -> OutcomeBar:
        bar = OutcomeBar()
        bar.undo_chosen.connect(lambda action: self.perform(action, bar, has_consent=True))
        return bar

    def dismiss_question(self, key: str) -> None:
        """Closes the dialog of this action, if it is open. That counts as a no."""
        if key in self._asking:
            self._asking[key].close()

    def request(self, make: Callable[[], AnyAction], bar: OutcomeBar, **options: Any) -> None:
        """For an action that takes reading to make."""
        in_background(make, lambda action: self.perform(action, bar, **options), bar.tell)

    def perform(
        self,
        action: AnyAction,
        bar: OutcomeBar,
        *,
        has_consent: bool = False,
        plan: Plan | None = None,
        agreed: Callable[[], object] = lambda: None,
        then: Callable[[Result], object] = lambda _: None,
        is_unasked: bool = False,
    ) -> None:
        """With `has_consent`, or a `plan` that the user has edited, the user has agreed already.

        An action that `is_unasked` must not take the focus.
        """
        progress = Progress(
            say=lambda step: on_ui_thread(lambda: bar.say(step), bar),
            tell=lambda part: on_ui_thread(lambda: self.outcomes.add(part, bar), bar),
            alert=lambda text: on_ui_thread(lambda: self._notify([str(text)])),
        )

        def note(is_under_way: bool, undo: AnyAction | None = None) -> None:
            self.under_way = self.under_way | {action.key} if is_under_way else self.under_way - {action.key}
            if is_under_way:
                bar.begin(action.key, progress)
            else:
                bar.end(action.key, undo)
            self.changed.emit()

        def planned(made: Plan) -> None:
            if progress.cancel.is_set():
                note(False)
            elif has_consent or made.needed_consent is Consent.NONE:
                run(made, is_fresh=True)
            else:
                note(False)
                dialog = self._asking[action.key] = PlanDialog(made, answered, bar.window())
                dialog.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating, is_unasked)
                if is_unasked:
                    dialog.show()
                else:
                    present(dialog)

        def answered(answer: Plan | None) -> None:
            del self._asking[action.key]
            if answer:
                run(answer)

        def run(answer: Plan, is_fresh: bool = False) -> None:
            note(True)
            agreed()
            self._service.begin(
                action, answer, progress, lambda result: on_ui_thread(lambda: finished(result)), is_fresh=is_fresh
            )

        def finished(result: Result) -> None:
            if not result.parts:  # which have come singly
                self.outcomes.add(result, bar)
            if result.to_paste:
                QGuiApplication.clipboard().setText(result.to_paste)
                bar.tell(tr("The prompt was copied."))
            note(False, result.undo or next((part.undo for part in result.parts if len(result.parts) == 1), None))
            if not self.under_way:
                self.outcomes.all_done()
            bar.finished.emit()
            then(result)
            for follow_up in filter(None, (part.follow_up for part in (result, *result.parts))):
                self.perform(follow_up, bar)

        if not is_unasked:
            self.began.emit()
        if action.key in self._asking:
            present(self._asking[action.key])
        elif action.key in self.under_way:
            if action.key not in bar.running:
                bar.tell(tr("That is already under way."))
        elif plan:
            run(plan, is_fresh=True)
        else:
            note(True)
            in_background(action.plan, planned, lambda cause: finished(Result(Outcome.REFUSED, cause, action.target)))

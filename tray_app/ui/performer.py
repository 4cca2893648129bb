"""The one way in which the tray carries out an action: plan, confirm, run, and show the result."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from tray_app.model.actions import AnyAction, Consent, Outcome, Plan, Progress, Result
from tray_app.service import TrayService
from tray_app.ui.plan_dialog import PlanDialog
from tray_app.ui.threads import in_background, on_ui_thread
from tray_app.ui.widgets import present


class Performer(QObject):
    changed = Signal()

    def __init__(self, service: TrayService) -> None:
        super().__init__()
        self._service = service
        self._asking: dict[str, PlanDialog] = {}
        self.under_way: set[str] = set()  # by key, from the click to the result, except while the user is asked

    def perform(
        self,
        action: AnyAction,
        show: Callable[[Result], object],
        progress: Progress | None = None,
        declined: Callable[[], object] = lambda: None,
        plan: Plan | None = None,
    ) -> None:
        """`show` gets the result, and that of each follow-up. With `plan`, the user has agreed to it already."""

        def planned(made: Plan) -> None:
            if made.consent is Consent.NONE and not made.option:
                run(made)
                return
            self._asking[action.key] = PlanDialog(made, answered)
            self._note(action, False)
            present(self._asking[action.key])

        def answered(agreed: Plan | None) -> None:
            del self._asking[action.key]
            run(agreed) if agreed else declined()

        def run(agreed: Plan) -> None:
            self._note(action, True)
            self._service.begin(action, agreed, progress or Progress(), lambda r: on_ui_thread(lambda: finished(r)))

        def finished(result: Result) -> None:
            self._note(action, False)
            show(result)
            for follow_up in filter(None, (part.follow_up for part in (result, *result.parts))):
                self.perform(follow_up, show)

        if action.key in self._asking:
            present(self._asking[action.key])
        if action.key in self._asking or action.key in self.under_way:
            declined()
        elif plan:
            run(plan)
        else:
            self._note(action, True)
            in_background(action.plan, planned, lambda cause: finished(Result(Outcome.REFUSED, cause, action.target)))

    def _note(self, action: AnyAction, is_under_way: bool) -> None:
        self.under_way = self.under_way | {action.key} if is_under_way else self.under_way - {action.key}
        self.changed.emit()

"""The one dialog that confirms a plan."""

from collections.abc import Callable

from msgspec.structs import replace
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from tray_app.model.actions import Consent, Plan, Tone
from tray_app.model.plan_outline import CHANGED
from tray_app.model.text import shortened, tr
from tray_app.ui.kit.buttons import Button, ButtonLook
from tray_app.ui.kit.cards import Banner
from tray_app.ui.kit.diff_view import DiffView
from tray_app.ui.kit.text import Label, named
from tray_app.ui.kit.windows import MARGIN, Scroller, Window, row
from tray_app.ui.step_list import StepList


def _only_step(plan: Plan) -> Plan | None:
    """Returns the plan's single step if that has the plan's own title. The dialog then needs no tick box for it."""
    if len(plan.steps) == 1 and plan.steps[0].selected and plan.steps[0].title == plan.title:
        return plan.steps[0]
    return None


class PlanDialog(Window):
    """Asks the user to confirm a plan. The Enter key never confirms it.

    `answered` is called once, with the plan that the user agreed to or with None.
    """

    def __init__(self, plan: Plan, answered: Callable[[Plan | None], object], over: QWidget) -> None:
        super().__init__(shortened(plan.title, 80), width=33, height=6)
        flags = Qt.WindowType.Dialog | Qt.WindowType.WindowStaysOnTopHint
        # The parent keeps the dialog above its window, even if that is the popup.
        self.setParent(over if over.isVisible() else None, flags)
        self._plan = plan
        self._answered = answered
        self._agreed: Plan | None = None
        self._is_closed = False
        self.go = Button(str(plan.verb), self._agree, ButtonLook.PRIMARY)
        cancel = Button(tr("Cancel"), self.close)
        self.word = named(QLineEdit(), tr("To confirm, type its name:"))
        self._body = Scroller()
        self._body.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.column.setSpacing(8)
        self.column.addWidget(Label(plan.question, bold=True, scale=1.2))
        self.column.addWidget(self._body, 1)
        self.steps = self._fill_body(plan)
        self.steps.grown.connect(lambda: QTimer.singleShot(0, self, self._fit))
        needs_word = plan.needed_consent is Consent.TYPED
        if needs_word:
            self._ask_for_word(plan.needed_word)
        self.column.addLayout(row(None, cancel, self.go, spacing=4))
        (self.word if needs_word else cancel).setFocus()
        self._fit()
        self._place_over(over)

    def _fill_body(self, plan: Plan) -> StepList:
        shown = _only_step(plan) or plan
        lines = list(dict.fromkeys([*plan.lines, *shown.lines]))
        if plan.is_repeated:
            banner = Banner()
            self._body.column.addWidget(banner)
            banner.display(Tone.WARNING, CHANGED)
        if lines:
            self._body.column.addWidget(Label("\n".join(map(str, lines)), tone=Tone.NEUTRAL if shown.steps else None))
        if shown.appearance.diff:
            diff = DiffView(max_lines=14)
            self._body.column.addWidget(diff)
            diff.show_diff(shown.appearance.diff)
        steps = StepList(shown, lines)
        self._body.column.addWidget(steps)
        return steps

    def _fit(self) -> None:
        width = self.width()
        wanted = self.column.totalHeightForWidth(width) + self._body.wanted_height(width - 2 * MARGIN)
        policy = Qt.ScrollBarPolicy
        needs_scrolling = wanted > self.tallest
        self._body.setVerticalScrollBarPolicy(
            policy.ScrollBarAsNeeded if needs_scrolling else policy.ScrollBarAlwaysOff
        )
        self.resize(width, min(wanted, self.tallest))
        self.setMinimumSize(self.size())

    def _place_over(self, over: QWidget) -> None:
        available = self.screen().availableGeometry().adjusted(8, 0, -8, -40)
        centre = over.geometry().center() if over.isVisible() else available.center()
        corner = centre - self.rect().center()
        x = max(available.left(), min(corner.x(), available.right() - self.width()))
        y = max(available.top(), min(corner.y(), available.bottom() - self.height()))
        self.move(x, y)

    def _ask_for_word(self, word: str) -> None:
        """Adds a field in which the user must type the name, to show that they have read it."""
        self.word.textChanged.connect(lambda typed: self.go.setEnabled(typed.strip() == word))
        self.go.setEnabled(False)
        self.column.addWidget(Label(self.word.accessibleName()))
        self.column.addWidget(self.word)

    def _agree(self) -> None:
        chosen = self.steps.chosen_plan()
        self._agreed = replace(self._plan, steps=(chosen,)) if _only_step(self._plan) else chosen
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        was_closed = self._is_closed
        self._is_closed = True
        super().closeEvent(event)
        if not was_closed:
            self._answered(self._agreed)

"""The popup at the tray icon, which says whether the user can quit DSH."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QContextMenuEvent,
    QCursor,
    QGuiApplication,
    QKeySequence,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import QMenu, QPushButton, QSizePolicy

from tray_app.model import rendering
from tray_app.model.actions import Action, AnyAction, Result, Tone
from tray_app.model.findings import NextStep
from tray_app.model.pages import StartupPage
from tray_app.model.state import END_DAY_KEY, START_KEY, State
from tray_app.model.text import tr
from tray_app.model.things import Section
from tray_app.ui.cause_card import CauseCard, start_blockers
from tray_app.ui.context import WindowContext
from tray_app.ui.day_view import StageBar, result_groups, stage_text
from tray_app.ui.finding_rows import finding_groups, step_choice
from tray_app.ui.kit import theme
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice, MenuButton, show_menu
from tray_app.ui.kit.cards import StatusHeader
from tray_app.ui.kit.row_list import RowList
from tray_app.ui.kit.text import note_label
from tray_app.ui.kit.windows import MARGIN, Window, column, present, row
from tray_app.ui.last_words import LastWordsCache

_GAP = 8  # between the popup and the edge of the screen


class Popup(Window):
    quit_chosen = Signal()
    not_now_chosen = Signal()
    request_chosen = Signal(object)  # carries the function that makes the action
    dismissed = Signal()

    def __init__(self, context: WindowContext, menu: QMenu) -> None:
        super().__init__(tr("DSH status"), width=31, height=12, reusable=True)
        self._context = context
        self._anchor = QRect()
        self._has_frame = True
        self._is_asked = False  # A quit waits for the user's answer.
        self._fitted_parts: tuple[bool, ...] = ()
        self.state: State | None = None
        self.header = StatusHeader()
        self.header.display(Tone.NEUTRAL, tr("Checking…"))
        self._close = Button("×", self.close, ButtonLook.LINK)
        self._close.setAccessibleName(tr("Close"))
        self._question = ("", "")  # its title and text, while a quit waits
        self._stage = StageBar()
        self._last_words = LastWordsCache(context.service, self._redisplay)
        self.cause = CauseCard(max_details=2)
        self.findings = RowList(context.performer, self.cause)
        # `_fit` sets the list's height.
        self.findings.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self._no_tray = note_label()
        self.bar = context.performer.new_bar()
        self.open = Button(tr("&Open Closeout"), lambda: context.open(None), ButtonLook.LINK)
        self._menu = Button(tr("&Menu"), lambda: menu.popup(QCursor.pos()), ButtonLook.LINK)
        self.not_now = Button()
        self.quit = Button()
        self.ways = MenuButton("▾", self._ways_to_quit)
        self.ways.setShortcut(QKeySequence("Alt+Down"))
        self.ways.setAccessibleName(tr("Other ways to quit"))
        self.ways.setToolTip(f"{self.ways.accessibleName()} (Alt+↓)")
        self.end_day = Button()
        self.start = Button(look=ButtonLook.PRIMARY)
        self._lay_out()
        self._fitting = QTimer(self, singleShot=True)
        self._fitting.timeout.connect(self._fit_unless_pointed_at)
        self.findings.drawn.connect(lambda: self._fitting.start(0))
        # The scroll range changes when the outcome bar appears, for example.
        self.findings.verticalScrollBar().rangeChanged.connect(lambda: self._fitting.start(0))
        self.bar.resized.connect(lambda: self._fitting.start(0))
        self.bar.resized.connect(self._show_header)
        context.performer.changed.connect(self._redisplay)

    def _lay_out(self) -> None:
        self.column.addLayout(row(self.header, column(self._close, None), stretch=self.header))
        for widget in (self._stage, self.findings, self._no_tray, self.bar):
            self.column.addWidget(widget, stretch=int(widget is self.findings))
        quit_buttons = row(self.quit, self.ways, spacing=0)
        self.column.addLayout(
            row(self.open, self._menu, None, self.not_now, quit_buttons, self.end_day, self.start, spacing=3)
        )
        self.column.setContentsMargins(MARGIN, MARGIN, MARGIN, MARGIN - 4)
        self.ways.hide()
        self.setMinimumWidth(self.width())

    def ask(self, title: str, text: str = "", can_answer: bool = True) -> None:
        """Says that a quit is waiting. An empty title ends that."""
        was_asked = self._is_asked
        self._question = (title, text)
        self._is_asked = bool(title) and can_answer
        if was_asked != self._is_asked:
            self._redisplay()
        self._show_header()

    def _follow(self, step: NextStep) -> None:
        if self._day_result:
            self._leave_result()  # It would no longer be true after this step.
        self._context.follow(step, self.bar)

    def _redisplay(self) -> None:
        if self.state and self.isVisible():
            self.display(self.state)

    @property
    def _day_result(self) -> Result | None:
        result = self._context.performer.results.get(END_DAY_KEY)
        return result if result and result.rows is not None and not self._is_asked else None

    def _heading(self, state: State) -> tuple[Tone, object, object]:
        performer = self._context.performer
        summary = " · ".join(map(str, state.summary))
        result = self._day_result
        if self._question[0]:
            return (Tone.DANGER if state.tone is Tone.DANGER else Tone.WARNING, *self._question)
        if END_DAY_KEY in performer.stages:
            return Tone.ACTIVE, tr("Ending the day"), stage_text(performer.stages[END_DAY_KEY])
        if result:
            tone = Tone.GOOD if result.outcome.succeeded else Tone.WARNING
            return tone, result.detail, " ".join(map(str, result.lines))
        if performer.waiting:
            return Tone.ACTIVE, tr("Waiting for DSH"), summary
        if self.bar.has_failure and state.tone is not Tone.DANGER:
            return Tone.WARNING, tr("A step has failed"), summary
        return state.tone, state.headline, summary

    def _show_header(self) -> None:
        if self.state:
            self.header.display(*self._heading(self.state))

    def display(self, state: State) -> None:
        self.state = state
        stage = self._context.performer.stages.get(END_DAY_KEY)
        result = self._day_result
        self._stage.display(stage)
        self.bar.set_muted(stage is not None)
        self._show_header()
        self._show_cause(state)
        has_cause = not self.cause.isHidden()
        if stage or result:
            self.findings.display(result_groups(result) if result else [])
        else:
            things = [thing for thing in state.things if not (has_cause and thing.key == "startup")]
            groups = finding_groups(things, self._context, self._follow, not state.is_off, self._last_words)
            self.findings.display(list(groups))
        self._show_buttons(state, bool(state.hosts) or self._is_asked, has_cause)
        if stage:
            self.not_now.offer(Choice(tr("Cancel"), self.bar.cancel_all))
        elif result and result.retry:
            self._offer_after_failure(result.retry)

    def _offer_after_failure(self, retry: AnyAction) -> None:
        self.not_now.offer(Choice(tr("&Details"), self._leave_result))
        self.end_day.offer(Choice(tr("&Try again…"), partial(self.request_chosen.emit, lambda: retry)))
        self.start.offer(None)
        self.ways.hide()
        if not self.quit.isHidden():
            self.quit.offer(Choice(tr("&Quit DSH anyway"), self._quit_anyway))

    def _leave_result(self) -> None:
        self._context.performer.forget_results()
        self._redisplay()

    def _quit_anyway(self) -> None:
        self._leave_result()
        self.quit_chosen.emit()

    def _requester(self, make: Callable[[], AnyAction]) -> Callable[[], None]:
        return partial(self._context.performer.request, make, self.bar)

    def _show_cause(self, state: State) -> None:
        blockers = start_blockers(state.report)
        step = blockers[0].next if blockers else None
        show_page = partial(self._context.open, StartupPage())
        start_safely = partial(self._context.service.start_dsh, is_safe_mode=True)
        safe_mode = Choice(tr("Start in sa&fe mode…"), self._requester(start_safely)) if state.is_off else None
        if step and isinstance(step.remedy, Action):
            self.cause.display(blockers, step_choice(step, self._follow), safe_mode, Choice(tr("&Details"), show_page))
        else:
            self.cause.display(blockers, Choice(tr("Fi&x…"), show_page), safe_mode)

    def _start_choice(self, state: State) -> Choice:
        text = tr("&Start DSH and continue") if state.to_continue else tr("&Start DSH")
        if state.hosts:
            text = tr("&Continue all")
        return Choice(text, self._requester(partial(self._context.service.start_and_resume, state.to_continue)))

    def _show_buttons(self, state: State, dsh_runs: bool, has_cause: bool) -> None:
        performer = self._context.performer
        is_free = not performer.waiting and not performer.under_way & {START_KEY, END_DAY_KEY}
        can_quit = self._is_asked or (dsh_runs and is_free)
        has_loose_ends = any(thing.section in (Section.LEFT, Section.UNSAVED) for thing in state.things)
        can_continue = bool(state.hosts and state.to_continue) and not self._is_asked
        can_start = is_free and (can_continue or (state.can_start and not dsh_runs))
        end_day = Choice(tr("&End the day…"), partial(self.request_chosen.emit, self._context.service.end_day_in_tray))
        self.not_now.offer(Choice(tr("&Not now"), self.not_now_chosen.emit) if self._is_asked else None)
        self.quit.offer(Choice(tr("&Quit DSH"), self.quit_chosen.emit) if can_quit else None)
        self.ways.setVisible(can_quit)
        self.end_day.offer(end_day if is_free and (dsh_runs or has_loose_ends) else None)
        self.end_day.set_look(ButtonLook.NORMAL if can_start or has_cause else ButtonLook.PRIMARY)
        self.start.offer(self._start_choice(state) if can_start else None)

    def _ways_to_quit(self) -> Iterator[Choice]:
        service = self._context.service
        if self.state:
            when_idle = partial(service.quit_when_idle, self.state)
            yield Choice(tr("Quit when idle…"), partial(self.request_chosen.emit, when_idle))
            yield Choice(tr("Restart…"), partial(self.request_chosen.emit, partial(service.restart, resumes=True)))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        show_menu(self, event.globalPos(), [Choice(tr("Copy report"), self._copy_report)])

    def _copy_report(self) -> None:
        if self.state:
            QGuiApplication.clipboard().setText(rendering.as_text(self.state.report))
            self.bar.tell(tr("The report was copied."))

    def set_has_tray(self, has_tray: bool) -> None:
        """Without a tray, the popup is a normal window that says so, and has a button for the tray's menu."""
        why = tr(
            "This desktop has no tray, so Closeout has no icon. It keeps watching after you close this window. Start "
            "it again to come back here. On GNOME, the AppIndicator extension adds a tray."
        )
        self._no_tray.show_text("" if has_tray else why)
        self._menu.setVisible(not has_tray)
        if not self.isVisible():  # Changing the flags of a visible window would hide it.
            # On Wayland a window cannot place itself, so the user needs a title bar to move it.
            self._has_frame = not has_tray or QGuiApplication.platformName().startswith("wayland")
            self.setWindowFlag(Qt.WindowType.FramelessWindowHint, not self._has_frame)
            # The question about a held quit must appear above the terminal in which Ctrl+C was pressed.
            self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint)
            self._close.setVisible(not self._has_frame)

    @property
    def _shown_parts(self) -> tuple[bool, ...]:
        return self._day_result is not None, not self.cause.isHidden()

    def _fit(self) -> None:
        """Resizes the popup to its content, up to the screen's height, and keeps it at the tray icon."""
        self._fitted_parts = self._shown_parts
        screen = QGuiApplication.screenAt(self._anchor.center()) or QGuiApplication.primaryScreen()
        available = screen.availableGeometry().adjusted(_GAP, 32 if self._has_frame else _GAP, -_GAP, -_GAP)
        self.column.activate()
        width = max(self.minimumWidth(), self.column.totalMinimumSize().width())
        wanted = self.column.totalHeightForWidth(width) + self.findings.wanted_height(width - 2 * MARGIN)
        height = min(wanted, available.height())
        # A scroll bar that appeared for a moment would narrow the rows, which would then wrap and need the scroll bar.
        policy = Qt.ScrollBarPolicy
        self.findings.setVerticalScrollBarPolicy(
            policy.ScrollBarAsNeeded if wanted > height else policy.ScrollBarAlwaysOff
        )
        centre = available.center() if self._has_frame else self._anchor.center()
        stays = self._has_frame and self.isVisible()
        corner = self.geometry().topLeft() if stays else centre - QPoint(width, height) / 2
        x = min(max(corner.x(), available.left()), available.right() - width)
        y = min(max(corner.y(), available.top()), available.bottom() - height)
        if (width, height) != self.size().toTuple() or not self.isVisible():
            self.setGeometry(x, y, width, height)

    def _fit_unless_pointed_at(self) -> None:
        """Resizes the popup, but waits while the pointer is on a button, so that the button does not move.

        A result or a cause does not wait. The pointer often rests where it has clicked, and would keep them hidden.
        """
        if self.isVisible():
            is_pointed_at = isinstance(self.childAt(self.mapFromGlobal(QCursor.pos())), QPushButton)
            if is_pointed_at and self._shown_parts == self._fitted_parts:
                self._fitting.start(200)
            else:
                self._fit()

    def stay_on_top(self, is_wanted: bool) -> None:
        """Sets the flag on the native window, because changing the widget's flags would hide the widget."""
        handle = self.windowHandle()
        if handle:
            handle.setFlag(Qt.WindowType.WindowStaysOnTopHint, is_wanted)

    def open_near(self, anchor: QRect) -> None:
        if not self.isVisible():
            self._anchor = anchor
            self._fit()
        self.stay_on_top(True)
        candidates = (self.not_now, self.start, self.end_day, self.open)
        next(button for button in candidates if not button.isHidden()).setFocus()
        present(self)

    @property
    def is_only_a_glance(self) -> bool:
        """Whether it may close by itself when the user turns to another program."""
        has_news = self._question[0] or self._day_result or self.bar.running or not self.bar.isHidden()
        is_in_use = has_news or self._context.performer.dialogs
        return not (self._has_frame or is_in_use)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._has_frame:
            with QPainter(self) as painter:
                theme.draw_box(painter, self.rect(), None, theme.translucent(theme.text(), 0.3), radius=0)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.bar.clear()
        self._last_words.clear()
        self.dismissed.emit()
        super().closeEvent(event)

"""The details of the selected session: whether it is safe to delete, what is at risk, and what to do about it."""

import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from tray_app.model.actions import Action, AnyAction
from tray_app.model.findings import Finding, NextStep, Topic
from tray_app.model.options import DocumentOptions, SessionOptions
from tray_app.model.pages import HandoffForm, OpenPath
from tray_app.model.text import Message, msg, tr
from tray_app.model.things import row_per_finding
from tray_app.model.views import AtRisk, DocumentPlan, Offer, SessionOffers, SessionView
from tray_app.ui import icons
from tray_app.ui.context import WindowContext
from tray_app.ui.headline import Headline
from tray_app.ui.outcome_bar import OutcomeBar
from tray_app.ui.rows import RowList
from tray_app.ui.threads import in_background
from tray_app.ui.widgets import OfferButton, present, row, show_menu
from tray_app.ui.window.document_preview import DocumentPreview
from tray_app.ui.window.table import Line, Table


def _without_repeated_details(finding: Finding) -> Finding:
    """Removes the details that a list or a button on this page already gives."""
    if finding.id in ("uncommitted", "scratch"):
        return replace(finding, details=finding.details[-1:])
    return replace(finding, details=()) if finding.kind.topic is Topic.TRIALS else finding


class SessionDetail(QWidget):
    def __init__(self, context: WindowContext, bar: OutcomeBar) -> None:
        super().__init__()
        self._context = context
        self._bar = bar
        self._request_number = 0  # grows with each selection, so that a late answer to an earlier one is dropped
        self.view: SessionView | None = None
        self._offers: SessionOffers | None = None
        self.headline = Headline()
        self.findings = RowList(context, bar, self._follow)
        self.at_risk = Table[AtRisk]({tr("Only on this disk"): 0, tr("Where"): 0}, "")
        self.at_risk.activated.connect(self._open_file)
        self.gates = QCheckBox(tr("Run this workspace's own &gate scripts"))
        self.gates.clicked.connect(self._set_gates)

        def make_button(text: str) -> OfferButton:
            return OfferButton(text, lambda action: context.performer.perform(action, bar))

        self.save = make_button(tr("&Save work…"))
        self.carry_on = make_button(tr("&Carry on…"))
        self.repair = make_button(tr("&Repair…"))
        self.handoff = OfferButton(tr("&Handoff…"), lambda _: self._show_handoff_menu())
        self.delete = make_button(tr("&Delete…"))
        self.buttons = self.save, self.handoff, self.carry_on, self.repair, self.delete
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 0, 0, 0)
        for widget, stretch in ((self.headline, 0), (self.findings, 1), (self.at_risk, 1), (self.gates, 0)):
            column.addWidget(widget, stretch)
        column.addLayout(row(*self.buttons[:-1], None, self.delete))

    @property
    def delete_anyway(self) -> AnyAction | None:
        return self._offers.delete_anyway if self.view and self._offers else None

    def say(self, title: object, note: object = "", why_not: Message | None = None, icon: str = "session") -> None:
        """Shows a message in place of a session, and disables the buttons."""
        self._request_number += 1
        self.view = None
        self.headline.display(None, title, note)
        self.headline.icon.setPixmap(icons.line(icon).pixmap(QSize(32, 32), self.devicePixelRatio()))
        self.findings.display(())
        self.at_risk.hide()
        self.gates.hide()
        for offer_button in self.buttons:
            offer_button.present(Offer(why_not=why_not or msg("Select one session first")))

    def check(self, options: SessionOptions, name: object) -> None:
        """Checks the session in the background, and shows the result unless the selection has changed by then."""

        def show(answer: tuple[SessionView, SessionOffers]) -> None:
            if request_number == self._request_number:
                self._display(*answer)

        def show_failure(cause: Message) -> None:
            if request_number == self._request_number:
                self.say(tr("Not checked"), cause)

        self.say(tr("Checking…"), name, why_not=msg("Checking…"), icon="clock")
        request_number = self._request_number
        document = DocumentOptions(report=True, out=time.strftime("closeout-report-%Y%m%d-%H%M.md"))
        work = partial(self._context.service.session_with_offers, options, document)
        in_background(work, show, show_failure, self)

    def _display(self, view: SessionView, offers: SessionOffers) -> None:
        self.view = view
        self._offers = offers
        report = view.report
        self.headline.display(report, report.verdict_text, report.about)
        self.findings.display(row_per_finding(map(_without_repeated_details, report.findings)))
        self.at_risk.fill(
            Line(key=position, value=item, cells=(item.name, item.where), icon=icons.line("file"))
            for position, item in enumerate(offers.at_risk)
        )
        self.at_risk.setVisible(bool(offers.at_risk))
        self.gates.setVisible(view.has_gates)
        self.gates.setChecked(view.runs_gates)
        self.save.present(offers.save)
        self.handoff.present(offers.handoff)
        self.carry_on.present(offers.carry_on)
        self.repair.present(offers.repair)
        self.delete.present(offers.delete)

    def _follow(self, step: NextStep) -> None:
        if isinstance(step.remedy, HandoffForm):
            self._show_handoff_menu()
        else:
            self._context.follow(step, self._bar)

    def _open_file(self) -> None:
        chosen = self.at_risk.selected
        if chosen and chosen.path:
            self._context.open(OpenPath(chosen.path))

    def _show_handoff_menu(self) -> None:
        view = self.view
        if view and self._offers:
            existing_file = self._offers.handoff_file
            if existing_file:
                by_hand: tuple[str, Callable[[], object]] = (
                    tr("Open the handoff"),
                    partial(self._context.open, OpenPath(existing_file)),
                )
            else:
                by_hand = (tr("Write it myself…"), partial(self.preview, view.handoff))
            entries = (
                (tr("Have its agent write it…"), lambda: self._context.performer.perform(view.by_agent, self._bar)),
                by_hand,
                (tr("Write a closing report…"), partial(self.preview, view.closing_report)),
            )
            show_menu(self, self.handoff.mapToGlobal(self.handoff.rect().bottomLeft()), entries)

    def preview(self, action: Action[DocumentPlan]) -> None:
        in_background(
            action.plan,
            lambda plan: present(DocumentPreview(self._context, action, plan, self._bar)),
            self._bar.tell,
            self,
        )

    def _set_gates(self, is_wanted: bool) -> None:
        workspace = self.view.report.details.workspace if self.view else None
        if workspace:
            self._context.performer.request(
                partial(self._context.service.set_gates_enabled, workspace.root, is_wanted), self._bar
            )

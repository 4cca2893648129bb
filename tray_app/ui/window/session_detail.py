"""The selected session: why it can go or not, what is at risk, and what to do about it."""

import time
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from tray_app.model.actions import Action, AnyAction
from tray_app.model.findings import Finding, NextStep, Topic
from tray_app.model.options import DocumentOptions, SessionOptions
from tray_app.model.pages import HandoffForm, OpenPath
from tray_app.model.text import Message, msg, tr
from tray_app.model.things import singly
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


def _for_the_page(finding: Finding) -> Finding:
    """Without the details that a list or a button already gives."""
    if finding.id in ("uncommitted", "scratch"):
        return replace(finding, details=finding.details[-1:])
    return replace(finding, details=()) if finding.kind.topic is Topic.TRIALS else finding


class SessionDetail(QWidget):
    def __init__(self, context: WindowContext, bar: OutcomeBar) -> None:
        super().__init__()
        self._context = context
        self._bar = bar
        self._asked = 0
        self.view: SessionView | None = None
        self._offers: SessionOffers | None = None
        self.headline = Headline()
        self.findings = RowList(context, bar, self._follow)
        self.at_risk = Table[AtRisk]({tr("Only on this disk"): 0, tr("Where"): 0}, "")
        self.at_risk.activated.connect(self._open_file)
        self.gates = QCheckBox(tr("Run this workspace's own &gate scripts"))
        self.gates.clicked.connect(self._opt_in)

        def offering(text: str) -> OfferButton:
            return OfferButton(text, lambda action: context.performer.perform(action, bar))

        self.save = offering(tr("&Save work…"))
        self.carry_on = offering(tr("&Carry on…"))
        self.repair = offering(tr("&Repair…"))
        self.handoff = OfferButton(tr("&Handoff…"), lambda _: self._hand_off())
        self.delete = offering(tr("&Delete…"))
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
        """For no single session."""
        self._asked = self._asked + 1
        self.view = None
        self.headline.display(None, title, note)
        self.headline.icon.setPixmap(icons.line(icon).pixmap(QSize(32, 32), self.devicePixelRatio()))
        self.findings.display(())
        self.at_risk.hide()
        self.gates.hide()
        for offered in self.buttons:
            offered.present(Offer(why_not=why_not or msg("Select one session first")))

    def check(self, options: SessionOptions, name: object) -> None:
        def show(answer: tuple[SessionView, SessionOffers]) -> None:
            if asked == self._asked:
                self._display(*answer)

        self.say(tr("Checking…"), name, msg("Checking…"), "clock")
        asked = self._asked
        document = DocumentOptions(report=True, out=time.strftime("closeout-report-%Y%m%d-%H%M.md"))
        work = partial(self._context.service.session_with_offers, options, document)
        in_background(
            work, show, lambda cause: self.say(tr("Not checked"), cause) if asked == self._asked else None, self
        )

    def _display(self, view: SessionView, offers: SessionOffers) -> None:
        self.view = view
        self._offers = offers
        report = view.report
        self.headline.display(report, report.verdict_text, report.about)
        self.findings.display(singly(map(_for_the_page, report.findings)))
        self.at_risk.fill(
            Line(number, it, (it.name, it.where), icons.line("file")) for number, it in enumerate(offers.at_risk)
        )
        self.at_risk.setVisible(bool(offers.at_risk))
        self.gates.setVisible(view.has_gates)
        self.gates.setChecked(view.runs_gates)
        for offered, offer in zip(
            self.buttons, (offers.save, offers.handoff, offers.carry_on, offers.repair, offers.delete), strict=True
        ):
            offered.present(offer)

    def _follow(self, step: NextStep) -> None:
        if isinstance(step.remedy, HandoffForm):
            self._hand_off()
        else:
            self._context.follow(step, self._bar)

    def _open_file(self) -> None:
        chosen = self.at_risk.selected
        if chosen and chosen.path:
            self._context.open(OpenPath(chosen.path))

    def _hand_off(self) -> None:
        view = self.view
        if view and self._offers:
            there = self._offers.handoff_file
            by_hand = partial(self._context.open, OpenPath(there)) if there else partial(self.preview, view.handoff)
            entries = (
                (tr("Have its agent write it…"), lambda: self._context.performer.perform(view.by_agent, self._bar)),
                (tr("Open the handoff") if there else tr("Write it myself…"), by_hand),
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

    def _opt_in(self, is_wanted: bool) -> None:
        if self.view and (workspace := self.view.report.details.workspace):
            self._context.performer.request(
                partial(self._context.service.run_gates, workspace.root, is_wanted), self._bar
            )

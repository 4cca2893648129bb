"""The details of the selected session: whether it is safe to delete, what is at risk, and what to do about it."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtWidgets import QWidget

from tray_app.model.actions import Action, Tone
from tray_app.model.findings import Finding, NextStep, Topic
from tray_app.model.options import DocumentOptions, SessionOptions
from tray_app.model.pages import HandoffForm, OpenPath
from tray_app.model.reports import Standing
from tray_app.model.text import Message, Size, printable, tr
from tray_app.model.things import row_per_finding
from tray_app.model.views import AtRisk, DocumentPlan, SessionOffers, SessionRow, SessionView
from tray_app.ui.finding_rows import finding_groups
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice, MenuButton, show_menu
from tray_app.ui.kit.cards import Banner
from tray_app.ui.kit.row_list import RowGroup
from tray_app.ui.kit.rows import Line
from tray_app.ui.kit.text import NameLabel, note_label
from tray_app.ui.kit.windows import column, present, row
from tray_app.ui.last_words import as_lines
from tray_app.ui.threads import in_background
from tray_app.ui.window.document_preview import DocumentPreview
from tray_app.ui.window.page import PageView, page_column


def _findings_to_show(view: SessionView, offers: SessionOffers) -> Iterator[Finding]:
    """Leaves out what the list of files, the banner or a button on this page already says."""
    for finding in view.report.findings:
        if finding.id == "uncommitted" and offers.at_risk:
            continue
        if finding.id == "scratch":
            finding = replace(finding, details=finding.details[-1:])
        yield replace(finding, details=()) if finding.kind.topic is Topic.TRIALS else finding


class SessionDetail(QWidget):
    def __init__(self, page: PageView) -> None:
        super().__init__()
        self._page = page
        self._context = page.context
        self._request_number = 0  # grows with each selection, so that a late answer to an earlier one is dropped
        self._session: SessionRow | None = None
        self.view: SessionView | None = None
        self.offers: SessionOffers | None = None
        self.title = NameLabel(bold=True, scale=1.2)
        self._about = note_label()
        self._open = Button(look=ButtonLook.LINK)
        self.banner = Banner()
        self.list = page.new_list(self.banner)
        self.handoff = MenuButton(tr("Write a &handoff") + " ▾", self._handoff_entries)
        self.more = MenuButton(tr("&More") + " ▾", self.menu_entries)
        self._other = Button()
        head = column(row(self.title, self._open, stretch=self.title), self._about, spacing=2)
        buttons = row(None, self._other, self.handoff, self.more, spacing=4)
        self.setLayout(page_column(head, self.list, page.bar, buttons, stretch=self.list))

    def say(self, title: object, note: object = "", other: Choice | None = None) -> None:
        """Shows a message in place of a session."""
        self._request_number += 1
        self._session = None
        self.view = None
        self.offers = None
        self.title.show_name(str(title))
        self._about.show_text(note)
        self.list.display(())
        self._other.offer(other)
        for widget in (self.banner, self._open, self.handoff, self.more):
            widget.hide()

    def check(self, session: SessionRow) -> None:
        """Checks the session in the background, and shows the result unless the selection has changed by then."""

        def show(answer: tuple[SessionView, SessionOffers]) -> None:
            if request_number == self._request_number:
                self._display(*answer)

        def show_failure(cause: Message) -> None:
            if request_number == self._request_number:
                self.banner.display(Tone.WARNING, tr("This session could not be checked."), cause)

        if self._session and self._session.id == session.id:  # What is shown stays until the new result is there.
            self._request_number += 1
        else:
            self.say(printable(session.name), tr("Checking…"))
        self._session = session
        request_number = self._request_number
        options = SessionOptions(cwd=Path(session.cwd or ""), session=session.id, cwd_from_session=True)
        document = DocumentOptions(report=True, out=time.strftime("closeout-report-%Y%m%d-%H%M.md"))
        in_background(partial(self._context.service.session_with_offers, options, document), show, show_failure, self)

    def _next_step(self, view: SessionView, offers: SessionOffers) -> Choice | None:
        """Returns the choice for the banner's button."""
        choice = self._page.choice
        wanted = (
            choice(offers.save, tr("&Save…")),
            choice(offers.repair, tr("&Repair…")),
            choice(offers.resume, tr("&Continue…")),
            self._delete_choice(offers, tr("&Delete")) if view.report.standing is Standing.CAN_GO else None,
        )
        return next(filter(None, wanted), None)

    def _delete_choice(self, offers: SessionOffers, text: str) -> Choice | None:
        """A session that DSH has loaded can only be marked, and the button then says so."""
        return self._page.choice(offers.delete, "" if offers.is_loaded else text)

    def _file_line(self, position: int, item: AtRisk) -> Line:
        open_file = (
            (Choice(tr("Open the file"), partial(self._context.open, OpenPath(item.path))),) if item.path else ()
        )
        return Line(
            key=f"{position} {item.path}",
            title=str(item.name),
            note=str(item.where),
            icon="file",
            line_counts=item.line_counts,
            diff=item.diff,
            menu=open_file,
        )

    def _display(self, view: SessionView, offers: SessionOffers) -> None:
        assert self._session
        self.view = view
        self.offers = offers
        report = view.report
        about = [Path(self._session.cwd or "?"), Size(self._session.size)]
        place = " · ".join(tr("{value}", value=part) for part in about)
        self._about.show_text("\n".join([place, *as_lines(offers.last_words, 160)]))
        self._open.offer(self._page.choice(offers.open, tr("&Open in DSH")))
        self.banner.display(report.tag.tone, *report.summary, self._next_step(view, offers))
        files = [self._file_line(position, item) for position, item in enumerate(offers.at_risk)]
        things = row_per_finding(_findings_to_show(view, offers))
        heading = tr("Saved, not pushed") if report.lacks_only_a_push else tr("Unsaved work")
        self.list.display([RowGroup("files", heading, files), *finding_groups(things, self._context, self._follow)])
        self.handoff.setVisible(offers.handoff is not None)
        self.handoff.set_look(
            ButtonLook.PRIMARY
            if report.standing is Standing.NEEDS_HANDOFF and self.banner.button.isHidden()
            else ButtonLook.NORMAL
        )
        self.more.show()

    def _follow(self, step: NextStep) -> None:
        if isinstance(step.remedy, HandoffForm):
            show_menu(self, self.handoff.mapToGlobal(self.handoff.rect().bottomLeft()), self._handoff_entries())
        else:
            self._context.follow(step, self._page.bar)

    def _handoff_entries(self) -> Iterator[Choice]:
        if not (self.view and self.offers):
            return
        yield from filter(None, [self._page.choice(self.offers.handoff, tr("Ask the agent to write it…"))])
        if self.offers.handoff_file:
            yield Choice(tr("Open the handoff"), partial(self._context.open, OpenPath(self.offers.handoff_file)))
        else:
            yield Choice(tr("Write it myself…"), partial(self._preview, self.view.handoff))

    def menu_entries(self) -> Iterator[Choice]:
        """Yields all that can be done with the session."""
        view, offers, session = self.view, self.offers, self._session
        if not (view and offers and session):
            return
        choice = self._page.choice
        yield from filter(None, [choice(offers.save), choice(offers.resume), choice(offers.repair, tr("Repair…"))])
        yield Choice(tr("Write a report…"), partial(self._preview, view.closing_report))
        if session.cwd:
            yield Choice(tr("Open the workspace folder"), partial(self._context.open, OpenPath(Path(session.cwd))))
        workspace = view.report.details.workspace
        if view.has_gates and workspace:
            switch = self._context.service.set_gates_enabled(workspace.root, not view.runs_gates)
            text = (
                tr("Stop running this workspace's gate scripts")
                if view.runs_gates
                else tr("Run this workspace's gate scripts…")
            )
            yield from filter(None, [choice(switch, text)])
        endings = (
            choice(offers.archive),
            self._delete_choice(offers, tr("Delete")),
            choice(offers.delete_anyway, tr("Delete anyway…")),
        )
        yield from filter(None, endings)

    def _preview(self, action: Action[DocumentPlan]) -> None:
        bar = self._page.bar
        in_background(
            action.plan, lambda plan: present(DocumentPreview(self._context, action, plan, bar)), bar.fail, self
        )

"""Says why DSH would not start, and offers the fix."""

from collections.abc import Sequence

from PySide6.QtCore import Qt

from tray_app.model.findings import Finding, Group, Topic
from tray_app.model.reports import Report
from tray_app.ui.kit import theme
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice
from tray_app.ui.kit.cards import Card, Tinted
from tray_app.ui.kit.text import Label, note_label
from tray_app.ui.kit.windows import column, row

_MAX_CAUSES = 3


def start_blockers(report: Report) -> list[Finding]:
    return [finding for finding in report.group(Group.MUST) if finding.kind.topic is Topic.STARTUP]


class CauseCard(Card):
    def __init__(self, max_details: int) -> None:
        super().__init__()
        self._max_details = max_details
        self.cause = Label(bold=True)
        self.details = note_label()
        self.excerpt = Label()
        self.excerpt.setFont(theme.code_font())
        self.excerpt.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._excerpt_box = Tinted()
        self._excerpt_box.setLayout(column(self.excerpt))
        self._excerpt_box.setContentsMargins(9, 7, 9, 7)
        self.link = Button(look=ButtonLook.LINK)
        self.other = Button()
        self.fix = Button(look=ButtonLook.PRIMARY)
        buttons = row(self.link, None, self.other, self.fix, spacing=4)
        self.rows.addLayout(column(self.cause, self._excerpt_box, self.details, buttons))
        self.setContentsMargins(12, 11, 10, 9)
        self.hide()

    def display(
        self, blockers: Sequence[Finding], fix: Choice | None, other: Choice | None, link: Choice | None = None
    ) -> None:
        self.setVisible(bool(blockers))
        if not blockers:
            return
        first = blockers[0]
        self.cause.show_text("\n".join(str(finding.note or finding.text) for finding in blockers[:_MAX_CAUSES]))
        details = [detail for detail in first.details if first.excerpt not in dict(detail.values).values()]
        self.details.show_text("\n".join(map(str, details[: self._max_details])))
        self.excerpt.show_text(first.excerpt)
        self._excerpt_box.setVisible(bool(first.excerpt))
        self.link.offer(link)
        self.other.offer(other)
        self.fix.offer(fix)

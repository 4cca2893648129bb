"""Shows a unified diff."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPalette, QSyntaxHighlighter, QTextCharFormat
from PySide6.QtWidgets import QFrame, QPlainTextEdit

from tray_app.model.actions import Tone
from tray_app.model.text import tr
from tray_app.ui.kit import theme

_MAX_SHOWN = 200_000  # characters; more would stall the window


def _tone_of(line: str) -> Tone | None:
    if line.startswith(("--- ", "+++ ", "@@")):
        return Tone.NEUTRAL
    return {"+": Tone.GOOD, "-": Tone.DANGER}.get(line[:1])


class _FaintHeaders(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        if _tone_of(text) is Tone.NEUTRAL:
            faint = QTextCharFormat()
            faint.setForeground(theme.ink(Tone.NEUTRAL))
            self.setFormat(0, self.currentBlock().length(), faint)


class DiffView(QPlainTextEdit):
    """Added lines are on green, and removed lines on red. With `max_lines`, it is only as tall as its text needs."""

    def __init__(self, max_lines: int | None = None) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self._max_lines = max_lines
        self._diff = ""
        self.setAccessibleName(tr("Changes"))
        self.setFont(theme.code_font())
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.Base, Qt.GlobalColor.transparent)
        self.setPalette(palette)
        self.document().setDocumentMargin(8)
        _FaintHeaders(self.document())

    def show_diff(self, diff: str) -> None:
        if diff != self._diff:
            self._diff = diff
            rest = "\n\n" + tr("The rest is too long to show here.") if len(diff) > _MAX_SHOWN else ""
            self.setPlainText(diff[:_MAX_SHOWN] + rest)
        if self._max_lines:
            lines = min(self.blockCount(), self._max_lines)
            self.setFixedHeight((lines + 1) * self.fontMetrics().lineSpacing() + 18)
            self.setVisible(bool(diff))

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.viewport().rect()
        with QPainter(self.viewport()) as painter:
            theme.draw_box(painter, area, theme.surface(), theme.border())
            block = self.firstVisibleBlock()
            while block.isValid():
                line = self.blockBoundingGeometry(block).translated(self.contentOffset()).toRect()
                if line.top() > area.bottom():
                    break
                tone = _tone_of(block.text())
                if tone in (Tone.GOOD, Tone.DANGER):
                    painter.fillRect(
                        1, line.top(), area.width() - 2, self.fontMetrics().lineSpacing(), theme.tint(tone)
                    )
                block = block.next()
        super().paintEvent(event)

"""End the day in the popup: the step that it is at, and then its result by workspace."""

from PySide6.QtWidgets import QProgressBar

from tray_app.model.actions import Result, Tag, Tone
from tray_app.model.text import msg, tr
from tray_app.ui.kit.row_list import RowGroup
from tray_app.ui.kit.rows import Line
from tray_app.ui.performer import Stage

_MAX_DONE = 4  # rows for what has worked


class StageBar(QProgressBar):
    def __init__(self) -> None:
        super().__init__(textVisible=False)
        self.setAccessibleName(tr("Ending the day"))
        self.setFixedHeight(6)
        self.hide()

    def display(self, stage: Stage | None) -> None:
        if stage:
            self.setRange(0, stage.total)
            self.setValue(stage.number - 1)
        self.setVisible(stage is not None)


def stage_text(stage: Stage) -> str:
    return tr("Step {number} of {total} · {step}", number=stage.number, total=stage.total, step=stage.text)


def _line(position: int, row: Result) -> Line:
    is_done = row.outcome.succeeded
    return Line(
        key=f"day {position}",
        title=str(row.target.name if row.target else row.detail),
        note="\n".join(map(str, [row.detail, *row.lines])) if row.target else "",
        icon="check" if is_done else "alert",
        tone=Tone.GOOD if is_done else Tone.WARNING,
        has_name=row.target is not None,
        tags=(Tag(msg("done"), Tone.GOOD),) if is_done else (),
    )


def result_groups(result: Result) -> list[RowGroup]:
    lines = [_line(position, row) for position, row in enumerate(result.rows or ())]
    done = [line for line in lines if line.tone is Tone.GOOD]
    not_done = [line for line in lines if line.tone is not Tone.GOOD]
    if len(done) <= _MAX_DONE:
        return [RowGroup("day", "", [*not_done, *done])]
    heading = tr("{count} workspaces are saved", count=len(done))
    return [RowGroup("day", "", not_done), RowGroup("day done", heading, done, is_folded=True)]

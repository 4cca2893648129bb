"""A plan as it is shown: the same rows for the dialog, the terminal and JSON."""

from collections.abc import Iterator

from msgspec import Struct

from tray_app.model.actions import Plan, Touches
from tray_app.model.text import Message, msg

CHANGED = msg("The plan has changed since you agreed to it.")


class OutlineRow(Struct, frozen=True):
    depth: int
    text: Message
    step: Plan | None = None  # None for a line that only explains


def outline(plan: Plan) -> list[OutlineRow]:
    """Returns the rows below the question. A plan with a single step is shown as that step, without a tick box."""
    rows = [OutlineRow(0, CHANGED)] if plan.is_repeated else []
    rows += _rows(plan, 0)
    return rows


def _rows(plan: Plan, depth: int, said: tuple[Message, ...] = ()) -> Iterator[OutlineRow]:
    """`said` has the lines of the steps above, which are not repeated."""
    for line in plan.lines:
        if line not in said:
            yield OutlineRow(depth, line)
    said = (*said, *plan.lines)
    is_single = len(plan.steps) == 1 and plan.steps[0].selected and plan.steps[0].action is not None
    for step in plan.steps:
        if is_single and step.title == plan.title:
            yield from _rows(step, depth, said)
        else:
            yield OutlineRow(depth, step.title, None if step.is_note else step)
            yield from _rows(step, depth + 1, said)


def as_lines(plan: Plan) -> list[str]:
    lines = []
    will_run = {id(step) for step in plan.walk()}
    for row in outline(plan):
        box = ""
        if row.step is not None:
            box = "[x] " if id(row.step) in will_run else "[ ] "
        lines.append(f"{'    ' * row.depth}{box}{row.text}")
    return lines


def steps_json(plan: Plan, plan_id: str) -> list[dict[str, object]]:
    """Returns a plan's steps as JSON. A plan that changes something itself is given as a single step."""
    if plan.touches == Touches():
        return [_step_json(step, step.id) for step in plan.steps]
    return [_step_json(plan, plan_id)]


def _step_json(step: Plan, step_id: str) -> dict[str, object]:
    return {
        "id": step_id,
        "text": step.title,
        "details": step.lines,
        "touches": step.touches,
        "selected": step.selected and not step.is_note,
        "steps": [_step_json(substep, substep.id) for substep in step.steps],
    }

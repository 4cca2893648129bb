"""Writes docs/findings.md from the declared kinds of finding."""

import itertools
from pathlib import Path

from tray_app.model.findings import Group, Weight
from tray_app.service import Service

PAGE = Path(__file__).parents[1] / "docs" / "findings.md"
OPENING = """# Finding ids

`scripts/dev.py findings` writes this page from the source. [The two checks](checks.md) explains the groups.
"""
WEIGHTS = {
    Weight.NEEDS_YOU: "lights the badge and holds a quit",
    Weight.WORK: "holds a quit",
    Weight.FAULT: "a failed check, which makes `complete` false and holds a quit",
    Weight.QUIET: "does not hold a quit",
}


def page() -> str:
    kinds = sorted(Service().kinds(), key=lambda kind: kind.id)
    sections = [OPENING]
    for group, weight in itertools.product(Group, WEIGHTS):
        rows = [f"- `{it.id}`: {it.text.pattern}\n" for it in kinds if (it.group, it.weight) == (group, weight)]
        if rows:
            sections.append(f"## `{group}`: {WEIGHTS[weight]}\n\n{''.join(rows)}")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")

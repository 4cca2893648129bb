"""Writes docs/findings.md from the declared kinds of finding."""

from pathlib import Path

from tray_app.model.findings import Weight
from tray_app.service import Service

PAGE = Path(__file__).parents[1] / "docs" / "findings.md"
OPENING = """# Finding ids

`scripts/dev.py findings` writes this page from the source. [The two checks](checks.md) has the rules. A finding that
**needs you** lights the badge and holds a quit; **work** only holds a quit; a **fault** is a check that should have
worked, makes `complete` false, and holds a quit too.

| Id | Group | Weight | Says, for example |
|---|---|---|---|
"""
WEIGHTS = {Weight.QUIET: "", Weight.WORK: "work", Weight.NEEDS_YOU: "needs you", Weight.FAULT: "fault"}


def page() -> str:
    kinds = {kind.id: kind for kind in reversed(Service().kinds())}
    rows = (f"| `{id}` | {it.group} | {WEIGHTS[it.weight]} | {it.text.pattern} |\n" for id, it in sorted(kinds.items()))
    return OPENING + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")

"""Printing to the terminal, and asking the user questions."""

import sys
from collections.abc import Iterable

from tray_app.model import rendering
from tray_app.model.findings import Finding
from tray_app.model.text import Message, escaped, tr

_STYLES = {
    "must": "bold red",
    "glance": "bold yellow",
    "fine": "bold green",
    "skipped": "bold",
    "detail": "dim",
    "verdict": "bold",
    "command": "cyan",
}


def document(value: object) -> None:
    """Prints the value as JSON. The output is UTF-8 whatever the console's code page is."""
    import json

    text = json.dumps(rendering.plain(value), ensure_ascii=False, indent=2)
    sys.stdout.flush()
    sys.stdout.buffer.write(escaped(text).encode() + b"\n")


def lines(styled: Iterable[tuple[str, str]]) -> None:
    """Prints pairs of a role and a line. In a terminal, the role decides the line's style."""
    if not sys.stdout.isatty():
        sys.stdout.writelines(f"{line}\n" for _, line in styled)
        return
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    for role, line in styled:
        console.print(line, style=_STYLES.get(role))


def finding_lines(findings: Iterable[Finding]) -> list[tuple[str, str]]:
    """Renders the findings in the form that `lines` prints."""
    styled: list[tuple[str, str]] = []
    for finding in findings:
        styled.extend(rendering.finding_lines(finding))
    return styled


def say(text: object, as_json: bool = False) -> None:
    """Prints a message. With --json it goes to standard error, so that standard output holds only the document."""
    print(text, file=sys.stderr if as_json else sys.stdout, flush=True)


def failure(cause: Message, as_json: bool) -> None:
    print(f"closeout: {cause}", file=sys.stderr)
    if as_json:
        document({"error": str(cause)})


def ask(question: str) -> str:
    print(question, end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip() if sys.stdin else ""


def is_yes(answer: str) -> bool:
    """Returns whether the answer means yes. An empty answer means no."""
    return answer.lower() in ("y", "yes", "是", "ｙ")


def confirm(question: str) -> bool:
    return is_yes(ask(tr("{question} [y/N]", question=question)))

"""Printing and asking."""

import sys
from collections.abc import Iterable

from tray_app.model.rendering import plain
from tray_app.model.text import Message, escaped, tr

_STYLES = {"must": "bold red", "glance": "bold yellow", "fine": "bold green", "skipped": "bold", "detail": "dim"}
_STYLES |= {"verdict": "bold", "command": "cyan"}


def document(value: object) -> None:
    """JSON is UTF-8 whatever the console's code page."""
    import json

    text = json.dumps(plain(value), ensure_ascii=False, indent=2)
    sys.stdout.flush()
    sys.stdout.buffer.write(escaped(text).encode() + b"\n")


def lines(styled: Iterable[tuple[str, str]]) -> None:
    if not sys.stdout.isatty():
        sys.stdout.writelines(f"{line}\n" for _, line in styled)
        return
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    for role, line in styled:
        console.print(line, style=_STYLES.get(role))


def say(text: object, as_json: bool = False) -> None:
    """With --json, standard output holds the document and nothing else."""
    print(text, file=sys.stderr if as_json else sys.stdout, flush=True)


def failure(cause: Message, as_json: bool) -> None:
    print(f"closeout: {cause}", file=sys.stderr)
    if as_json:
        document({"error": str(cause)})


def ask(question: str) -> str:
    print(question, end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip() if sys.stdin else ""


def is_yes(answer: str) -> bool:
    """No answer is a no."""
    return answer.lower() in ("y", "yes", "是", "ｙ")


def confirm(question: str) -> bool:
    return is_yes(ask(tr("{question} [y/N]", question=question)))

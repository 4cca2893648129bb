"""Shows saved work as a unified diff."""

import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path

from tray_app.features import saving
from tray_app.features.saved.branches import read_branch
from tray_app.git.content import ABSENT, Version
from tray_app.git.history import History
from tray_app.git.reader import GitReader
from tray_app.git.repository import Delta
from tray_app.model.text import printable, tr


def _lines(version: Version) -> list[str]:
    return [line.decode(errors="replace") for line in (version.text or b"").splitlines()]


def file_diff(delta: Delta, history: History) -> Iterator[str]:
    path, (old_blob,), new_blob = delta
    old = history.version(path, old_blob)
    new = history.version(path, new_blob)
    yield "--- /dev/null" if old is ABSENT else f"--- a/{path}"
    yield "+++ /dev/null" if new is ABSENT else f"+++ b/{path}"
    if ABSENT not in (old, new) and old_blob.mode != new_blob.mode:
        yield tr("(Its mode changes from {old} to {new}.)", old=old_blob.mode, new=new_blob.mode)
    if any(version.text is None and version is not ABSENT for version in (old, new)):
        yield tr("(Not shown: it is binary or very large.)")
        return
    hunks = list(difflib.unified_diff(_lines(old), _lines(new), lineterm=""))[2:]
    shown_text = "\n".join(line[1:] for line in hunks)
    if saving.has_secret_name(path) or saving.adds_secret(shown_text.encode()):
        yield tr("(Not shown: it seems to hold a secret.)")
    else:
        yield from hunks


def as_text(lines: Iterable[str]) -> str:
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)


def saved_diff(folder: Path, name: str) -> str:
    """Returns the diff, with nothing in it that a terminal would act on."""
    branch = read_branch(folder, name)
    history = History(GitReader(folder), folder)
    history.load(branch.deltas)
    lines = (line for delta in branch.deltas for line in file_diff(delta, history))
    return as_text(lines)

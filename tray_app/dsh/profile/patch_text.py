"""Adds a row to the user's patch file as text between markers, so that taking it out restores every byte."""

import re
from pathlib import Path

from tray_app.dsh.profile.documents import MAX_SIZE, parse_patch, parse_yaml
from tray_app.dsh.profile.faults import Rejected
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system.files import read_bytes, write_atomically

_PREAMBLE = re.compile(r"\ufeff?(?:(?:%.*+|(?:---)?[ \t]*+(?:#.*+)?)\r?\n)*+")
_EMPTY_LIST = re.compile(r"[ \t]*\[[ \t]*\]")


def _block_pattern(name: str) -> re.Pattern[str]:
    marker = re.escape(name)
    return re.compile(rf"(\r?\n)?# {marker}: begin \((\w+)\).*?# {marker}: end(\r?\n)?", re.DOTALL)


def decode(content: bytes | None) -> str | None:
    """Decodes a file so that `encode` gives the same bytes back, even those that are not UTF-8."""
    return None if content is None else content.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def read(path: Path) -> str | None:
    return decode(read_bytes(path, MAX_SIZE))


def _readable(text: str) -> str:
    return encode(text).decode(errors="replace")


def rows_of(path: Path, text: str) -> list[dict[str, object]]:
    try:
        return list(parse_patch(path, _readable(text)))
    except Rejected as error:
        raise Refused(msg("{path} was not changed, because {cause}", path=path, cause=error.cause)) from None


def _marked(name: str, style: str, line: str, newline: str) -> str:
    """Puts a line between markers. `style` records how it was inserted, so that `without_row` can undo that."""
    return newline.join((f"# {name}: begin ({style})", line, f"# {name}: end"))


def _inserted(text: str, name: str, row: str, last: bool) -> str:
    """Inserts the row in the way that suits the file's list: an empty one, one in brackets, or one with dashes."""
    newline = "\r\n" if "\r\n" in text else "\n"
    preamble = _PREAMBLE.match(text)
    start = preamble.end() if preamble else 0
    body = text[start:]

    empty_list = _EMPTY_LIST.match(text, start)
    if empty_list:
        opening = text.index("[", start)
        inner_spaces = empty_list.end() - opening - 2
        block = _marked(name, "empty" + "_" * inner_spaces, f"- {row}", newline)
        return text[:opening] + block + text[empty_list.end() :]

    if body.lstrip().startswith("["):
        if last:
            position = len(text[: text.rindex("]")].rstrip())
            separator = "" if text[:position].endswith((",", "[")) else ","
            line = f"  {separator}{row}"
        else:
            position = text.index("[", start) + 1
            line = f"  {row},"
        return text[:position] + newline + _marked(name, "inside", line, newline) + newline + text[position:]

    indent = len(body) - len(body.lstrip(" "))
    line = " " * indent + f"- {row}"
    if last and not text.endswith("\n"):
        return text + newline + _marked(name, "inside", line, newline) + newline
    position = len(text) if last else start
    return text[:position] + _marked(name, "list", line, newline) + newline + text[position:]


def with_row(path: Path, text: str | None, name: str, row: str, last: bool = False) -> str:
    """Returns the patch with a row added first or last. Raises Refused if that would change any other row.

    `row` is one YAML flow mapping, which is valid in either style of list. `text` is None for a new file.
    """
    if text is None:
        before = []
        changed = _marked(name, "new", f"- {row}", "\n") + "\n"
    else:
        before = rows_of(path, text)
        changed = _inserted(text, name, row, last)
    added = rows_of(path, f"- {row}")
    expected = before + added if last else added + before
    if rows_of(path, changed) != expected:
        raise Refused(msg("{path} was not changed, because {cause}", path=path, cause=msg("its layout is unusual")))
    return changed


def without_row(path: Path, text: str, name: str, row: str = "") -> str | None:
    """Returns the patch without the row that `with_row` added, or None if the file existed only for that row.

    `row` picks one of several rows with the same name.
    """
    match = next((block for block in _block_pattern(name).finditer(text) if row in block[0]), None)
    if match is None:
        return text
    newline_before = match[1] or ""
    style = match[2]
    newline_after = match[3] or ""
    head = text[: match.start()] + ("" if style == "inside" else newline_before)
    tail = (newline_after if style.startswith("empty") else "") + text[match.end() :]
    if style == "new" and not (head + tail).strip():
        return None
    try:
        is_empty = parse_yaml(path, _readable(head + tail)) is None
    except Rejected:
        is_empty = False  # The file was broken elsewhere, and is no worse without the row.
    empty_list = f"[{' ' * style.count('_')}]" + ("" if style.startswith("empty") else newline_after)
    return head + (empty_list if is_empty else "") + tail


def replace(path: Path, old: str | None, new: str | None) -> None:
    """Writes the new text, or deletes the file for None. Raises Refused if the file no longer holds `old`."""
    if read(path) != old:
        raise Refused(msg("{path} has just been changed; try again", path=path))
    if new is None:
        path.unlink(missing_ok=True)
    elif new != old:
        write_atomically(path, encode(new))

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


def _block(name: str) -> re.Pattern[str]:
    marker = re.escape(name)
    return re.compile(rf"(\r?\n)?# {marker}: begin \((\w+)\).*?# {marker}: end(\r?\n)?", re.DOTALL)


def decode(content: bytes | None) -> str | None:
    """Bytes that are not UTF-8 come back from `encode` as they were."""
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
        raise Refused(msg("{path} was left as it is, because {cause}", path=path, cause=error.cause)) from None


def with_row(path: Path, text: str | None, name: str, row: str, last: bool = False) -> str:
    """`row` is one YAML flow mapping, which is valid in either style of list."""
    before = rows_of(path, text) if text is not None else []
    newline = "\r\n" if text and "\r\n" in text else "\n"

    def block(style: str, line: str) -> str:
        return newline.join((f"# {name}: begin ({style})", line, f"# {name}: end"))

    start = preamble.end() if text and (preamble := _PREAMBLE.match(text)) else 0
    if text is None:
        changed = block("new", f"- {row}") + newline
    elif empty := _EMPTY_LIST.match(text, start):
        opening = empty[0].index("[") + start
        changed = text[:opening] + block("empty" + "_" * (empty.end() - opening - 2), f"- {row}") + text[empty.end() :]
    elif text[start:].lstrip().startswith("["):
        at = len(text[: text.rindex("]")].rstrip()) if last else text.index("[", start) + 1
        line = f"  {'' if text[:at].endswith((',', '[')) else ','}{row}" if last else f"  {row},"
        changed = text[:at] + newline + block("inside", line) + newline + text[at:]
    else:
        line = " " * (len(text[start:]) - len(text[start:].lstrip(" "))) + f"- {row}"
        if last and not text.endswith("\n"):
            changed = text + newline + block("inside", line) + newline
        else:
            at = len(text) if last else start
            changed = text[:at] + block("list", line) + newline + text[at:]
    added = rows_of(path, f"- {row}")
    if rows_of(path, changed) != (before + added if last else added + before):
        raise Refused(msg("{path} was left as it is, because {cause}", path=path, cause=msg("its layout is unusual")))
    return changed


def without_row(path: Path, text: str, name: str) -> str | None:
    """None if the file existed only for this row."""
    match = _block(name).search(text)
    if match is None:
        return text
    lead = match[1] or ""
    style = match[2]
    trail = match[3] or ""
    head = text[: match.start()] + ("" if style == "inside" else lead)
    tail = (trail if style.startswith("empty") else "") + text[match.end() :]
    if style == "new" and not (head + tail).strip():
        return None
    try:
        is_empty = parse_yaml(path, _readable(head + tail)) is None
    except Rejected:
        is_empty = False  # it was broken elsewhere, and is no worse without the row
    empty_list = f"[{' ' * style.count('_')}]" + ("" if style.startswith("empty") else trail)
    return head + (empty_list if is_empty else "") + tail


def replace(path: Path, old: str | None, new: str | None) -> None:
    if read(path) != old:
        raise Refused(msg("{path} changed meanwhile; try again", path=path))
    if new is None:
        path.unlink(missing_ok=True)
    elif new != old:
        write_atomically(path, encode(new))

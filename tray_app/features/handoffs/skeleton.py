"""Tells a handoff that nobody has written in from one that someone has."""

import re
import zlib

_MARK = re.compile(r"<!-- closeout skeleton ([0-9a-f]{8}) -->")
_HINT = re.compile(r"<!-- (Goal|What was done|Key files|Open items|Open questions|Rollback|[^\x00-\x7f]+)[:：].* -->")


def _checksum(text: str) -> str:
    """An editor that only saves it, with other line ends or a byte order mark, has not written in it."""
    return f"{zlib.crc32(''.join(_MARK.sub('', text).lstrip(chr(0xFEFF)).split()).encode()):08x}"


def marked(text: str) -> str:
    return f"{text}\n<!-- closeout skeleton {_checksum(text)} -->\n"


def _is_an_unmarked_skeleton(text: str) -> bool:
    """As an earlier Closeout wrote it: six hints, and under the headings nothing but its own lists."""
    opening, _, body = text.partition("## ")
    lines = [line for line in map(str.strip, f"## {body}".splitlines()) if line and not line.startswith("## ")]
    rest = [line for line in lines if not _HINT.fullmatch(line)]
    findings = {line.partition(" · ")[2] for line in rest if line.startswith("- ")}
    is_generated = (
        re.fullmatch(r"`closeout.*`|- \S*[./\\]\S*|- [^·]+ · .*", line) or line[6:] in findings for line in rest
    )
    return len(lines) - len(rest) == 6 and len(list(filter(str.strip, opening.splitlines()))) == 3 and all(is_generated)


def is_untouched(text: str) -> bool:
    mark = _MARK.search(text)
    return mark[1] == _checksum(text) if mark else _is_an_unmarked_skeleton(text)

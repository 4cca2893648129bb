"""Recognises a skeleton, which is a handoff as Closeout wrote it, before anyone has filled it in."""

import re
import zlib

_MARK = re.compile(r"<!-- closeout skeleton ([0-9a-f]{8}) -->")
_HINT = re.compile(r"<!-- (Goal|What was done|Key files|Open items|Open questions|Rollback|[^\x00-\x7f]+)[:：].* -->")


def _checksum(text: str) -> str:
    """Returns a checksum that ignores white space and a byte order mark, which an editor may change on saving."""
    content = _MARK.sub("", text).lstrip("\ufeff")
    without_spaces = "".join(content.split())
    return f"{zlib.crc32(without_spaces.encode()):08x}"


def marked(text: str) -> str:
    """Appends the checksum by which `is_untouched` can later tell that nobody has edited the text."""
    return f"{text}\n<!-- closeout skeleton {_checksum(text)} -->\n"


def _is_generated_line(line: str, findings: set[str]) -> bool:
    """Returns whether the line is a command, a path or a finding, or an open item that repeats a finding."""
    if re.fullmatch(r"`closeout.*`|- \S*[./\\]\S*|- [^·]+ · .*", line):
        return True
    return line[len("- [ ] ") :] in findings


def _is_an_unmarked_skeleton(text: str) -> bool:
    """Recognises a skeleton from an earlier Closeout, which added no checksum.

    It has three opening lines and six hints, and under its headings there is nothing but Closeout's own lists.
    """
    opening, _, body = text.partition("## ")
    opening_lines = [line for line in opening.splitlines() if line.strip()]
    lines = [line for line in map(str.strip, f"## {body}".splitlines()) if line and not line.startswith("## ")]
    content = [line for line in lines if not _HINT.fullmatch(line)]
    hint_count = len(lines) - len(content)
    if hint_count != 6 or len(opening_lines) != 3:
        return False
    findings = {line.partition(" · ")[2] for line in content if line.startswith("- ")}
    return all(_is_generated_line(line, findings) for line in content)


def is_untouched(text: str) -> bool:
    mark = _MARK.search(text)
    return mark[1] == _checksum(text) if mark else _is_an_unmarked_skeleton(text)

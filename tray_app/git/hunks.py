"""Takes one author's hunks from a file that several people have changed."""

import difflib
from collections.abc import Set

from msgspec import Struct

from tray_app.git.content import LineOwners, Owner


class SplitText(Struct, frozen=True):
    """A new text in which the hunks that are only someone else's have been undone."""

    own: bytes  # The hunks that mix both authors are undone too.
    with_mixed: bytes


def _joined(lines: list[bytes]) -> bytes:
    """Joins lines that come from two texts. A line that was last in its own text may lack its line end."""
    ended = [line if line.endswith((b"\n", b"\r")) else line + b"\n" for line in lines[:-1]]
    return b"".join([*ended, *lines[-1:]])


def split_by_author(old: bytes, new: bytes, authors_hashes: Set[int]) -> SplitText:
    """Splits the change from `old` to `new`, given the hashes of the lines that the author added and removed.

    A hunk that only moves lines, or changes white space or brackets, tells nothing new and counts as the author's.
    """
    old_lines = old.splitlines(keepends=True)
    new_lines = new.splitlines(keepends=True)
    owners = LineOwners(old, new, authors_hashes)
    # Line ends are left out of the comparison, since git may convert them.
    matcher = difflib.SequenceMatcher(None, old.splitlines(), new.splitlines())
    own: list[bytes] = []
    with_mixed: list[bytes] = []
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        removed = old_lines[old_start:old_end]
        added = new_lines[new_start:new_end]
        hunk_owners: set[Owner] = set()
        if operation != "equal":
            hunk_owners.update(*(owners.of(line, is_added=False) for line in removed))
            hunk_owners.update(*(owners.of(line, is_added=True) for line in added))
        own += removed if Owner.SOMEONE_ELSE in hunk_owners else added
        with_mixed += removed if hunk_owners == {Owner.SOMEONE_ELSE} else added
    return SplitText(own=_joined(own), with_mixed=_joined(with_mixed))

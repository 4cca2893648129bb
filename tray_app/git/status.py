"""The state of one working tree."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from tray_app.git.blobs import ABSENT, Blob, Delta, KnownIds, parse_blob, working_blobs
from tray_app.git.commits import deltas_between, fork_point
from tray_app.git.discovery import GeneratedFolders, is_office_lock
from tray_app.git.folders import git_folder
from tray_app.git.reader import GitReader

_HALF_DONE = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_MARKED_FILE = re.compile(r"\0[Sa-z] ([^\0]+)")


class Change(Struct):
    """One file that is not committed."""

    head: Blob = ABSENT
    index: Blob = ABSENT
    mode: str = ""  # of the working file, if git has told it
    staged: bool = False
    modified: bool = False
    untracked: bool = False


class Status(Struct, dict=True):
    dir: Path
    git: GitReader
    branch: str | None = None  # None when detached
    head: str | None = None  # None before the first commit
    upstream: str | None = None
    ahead: int | None = None  # None with no upstream, or one that is gone
    behind: int | None = None
    changes: dict[str, Change] = {}
    generated: dict[str, list[str]] = {}  # the untracked files of each generated folder, which are no changes
    ignored: list[str] = []  # A folder ends with a slash, and stands for all that is in it.
    known_ids: KnownIds = {}

    @cached_property
    def blobs(self) -> dict[str, Blob]:
        """The content that each changed file has in the working tree."""
        blobs = {}
        modes = {}
        for path, change in self.changes.items():
            if not (change.modified or change.untracked):
                blobs[path] = change.index
            elif change.mode and not int(change.mode):
                blobs[path] = ABSENT
            else:
                modes[path] = change.mode
        return blobs | working_blobs(self.git, modes, self.known_ids)

    @cached_property
    def base(self) -> str | None:
        """The newest commit below HEAD that a remote has. Without a remote, that is HEAD itself."""
        return fork_point(self.git, self.head) if self.git.has_remotes else self.head

    def committed_since(self, base: str | None) -> dict[str, Delta]:
        return {delta.path: delta for delta in deltas_between(self.git, base, self.head)}

    def changed_since(self, base: str | None) -> dict[str, Delta]:
        """Returns the working files that differ from that commit."""
        deltas = self.committed_since(base)
        for path, blob in self.blobs.items():
            deltas[path] = Delta(path, deltas[path].old if path in deltas else self.changes[path].head, blob)
        return {path: delta for path, delta in sorted(deltas.items()) if delta.old != delta.new}

    @cached_property
    def overlooked(self) -> list[str]:
        """The tracked files that git skips, because they are marked skip-worktree or assume-unchanged.

        A sparse checkout marks the files that it leaves out in the same way, so only those that exist count.
        """
        marked = _MARKED_FILE.findall("\0" + self.git.output("ls_files", v=True, z=True))
        return [path for path in marked if os.path.lexists(self.dir / path)]

    @property
    def unfinished_operation(self) -> tuple[str, float] | None:
        """A merge or a similar operation that is under way, and when it began."""
        for name, operation in _HALF_DONE.items():
            marker = git_folder(self.dir) / name
            if marker.exists():
                return operation, marker.stat().st_mtime * 1000
        return None


def _add_tracked(status: Status, kind: str, record: str) -> None:
    if kind == "u":  # Our side of a conflict stands for both HEAD and the index.
        states, _, _, head_mode, _, mode, _, head_id, _, path = record.split(" ", 9)
        index_mode, index_id = head_mode, head_id
    else:
        states, _, head_mode, index_mode, mode, head_id, index_id, path = record.split(" ", 7)
    staged, modified = (state != "." for state in states)
    head = parse_blob(head_mode, head_id)
    status.changes[path] = Change(head, parse_blob(index_mode, index_id), mode, staged=staged, modified=modified)


def _add_untracked(status: Status, path: str, generated_folder: str | None) -> None:
    if generated_folder:
        status.generated.setdefault(generated_folder, []).append(path)
    elif is_office_lock(status.dir, path):
        status.ignored.append(path)
    elif not path.endswith("/"):  # That is a repository of its own.
        change = status.changes.setdefault(path, Change())
        change.untracked = True
        change.mode = ""


def _add_header(status: Status, header: str) -> None:
    name, _, value = header.partition(" ")
    if name == "branch.oid":
        status.head = None if value == "(initial)" else value
    elif name == "branch.head":
        status.branch = None if value == "(detached)" else value
    elif name == "branch.upstream":
        status.upstream = value
    elif name == "branch.ab" and "?" not in value:
        status.ahead, status.behind = (abs(int(number)) for number in value.split())


def read_status(folder: Path, only: Sequence[str] = (), in_full: bool = True) -> Status:
    """Reads the branch and the changes, of all paths or of those in `only`.

    Without `in_full` it skips the ignored files and the count of commits ahead and behind, and reuses git's settings.
    """
    status = Status(folder, GitReader(folder, reuses_settings=not in_full))
    output = status.git.output(
        "status",
        "--",
        *only,
        porcelain="v2",
        z=True,
        branch=True,
        untracked_files="all",
        ignore_submodules="dirty",  # Each is read as a repository of its own. Here git would obey its configuration.
        ignored="matching" if in_full else False,
        no_ahead_behind=not in_full,
        no_renames=True,
    )
    generated = GeneratedFolders(folder)
    for record in output.split("\0"):
        kind, _, rest = record.partition(" ")
        if kind == "#":
            _add_header(status, rest)
        elif kind == "?":
            _add_untracked(status, rest, generated.around(rest))
        elif kind == "!":
            status.ignored.append(rest)
        elif kind in ("1", "u"):
            _add_tracked(status, kind, rest)
    return status

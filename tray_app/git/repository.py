"""What a repository holds that exists nowhere else."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from tray_app.engine.jobs import Job
from tray_app.git.folders import git_folder
from tray_app.git.reader import GitReader

MAX_COMMITS = 5000
_HALF_DONE = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_MARKED_FILE = re.compile(r"\0[Sa-z] ([^\0]+)")
SUBMODULE = "160000"
SAVE_SUBJECT = "Closeout save"


class Blob(NamedTuple):
    mode: str
    id: str = ""  # none for the file in the working tree


NO_BLOB = Blob("000000")


class Delta(NamedTuple):
    """What one commit, the index or the working tree does to one file."""

    path: str
    olds: tuple[Blob, ...]
    new: Blob


class Change(Struct, frozen=True, cache_hash=True):
    path: str
    staged: bool
    modified: bool
    untracked: bool = False
    deltas: tuple[Delta, ...] = ()  # from HEAD


class Commit(Struct, frozen=True, cache_hash=True):
    id: str
    parents: tuple[str, ...]
    made_at: float
    authored_at: float  # which a rebase keeps
    ref: str  # a branch, HEAD when detached, or a stash
    is_a_save: bool = False  # Closeout made it

    @property
    def is_stash(self) -> bool:
        return self.ref.startswith("stash@{")


class Repository(Struct):
    dir: Path
    git: GitReader
    branch: str | None = None  # None when detached
    head: str | None = None  # None before the first commit
    upstream: str | None = None
    ahead: int | None = None  # None with no upstream, or one that is gone
    behind: int | None = None
    changes: list[Change] = []
    ignored: list[str] = []  # a folder ends with a slash, and stands for all that is in it
    overlooked: list[str] = []  # tracked, but marked skip-worktree or assume-unchanged, so that status passes them over
    unpushed: list[Commit] = []
    stashes: list[Commit] = []
    half_done: tuple[str, float] | None = None


def _changed(kind: str, rest: str, origin: str | None) -> Change:
    *fields, path = rest.split(" ", {"1": 7, "2": 8, "u": 9}[kind])
    staged, modified = (state != "." for state in fields[0])
    if kind == "u":
        head = Blob(fields[3], fields[7])
        index = Blob(fields[3], fields[7])
        tree = Blob(fields[5])
    else:
        head = Blob(fields[2], fields[5])
        index = Blob(fields[3], fields[6])
        tree = Blob(fields[4])
    deltas = [Delta(origin, (head,), NO_BLOB)] if origin and "R" in fields[0] else []
    olds = (NO_BLOB if origin else head,)
    deltas += [Delta(path, olds, new) for new, differs in ((index, staged), (tree, modified)) if differs]
    return Change(path, staged, modified, False, tuple(deltas))


def read_status(
    folder: Path, only: Sequence[str] = (), in_full: bool = True, git: GitReader | None = None
) -> Repository:
    """Not `in_full`, it leaves out what the recorder does without."""
    repository = Repository(folder, git or GitReader(folder))
    output = repository.git.ask(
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
        no_renames=not in_full,
    )
    records = iter(output.split("\0"))
    for record in records:
        kind, _, rest = record.partition(" ")
        if kind == "#":
            name, _, value = rest.partition(" ")
            if name == "branch.oid":
                repository.head = None if value == "(initial)" else value
            elif name == "branch.head":
                repository.branch = None if value == "(detached)" else value
            elif name == "branch.upstream":
                repository.upstream = value
            elif name == "branch.ab" and in_full:
                repository.ahead, repository.behind = (abs(int(number)) for number in value.split())
        elif kind == "?":
            deltas = () if rest.endswith("/") else (Delta(rest, (NO_BLOB,), Blob("100644")),)  # else a repository
            repository.changes.append(Change(rest, False, False, True, deltas))
        elif kind == "!":
            repository.ignored.append(rest)
        elif kind in ("1", "2", "u"):
            repository.changes.append(_changed(kind, rest, next(records) if kind == "2" else None))
    return repository


def commits(
    git: GitReader, *selection: str, ref: str = "%S", lines: Iterable[str] | None = None, limit: int = MAX_COMMITS
) -> list[Commit]:
    """Newest first. `lines` name further revisions."""
    fields = f"%H:%P:%ct:%at:{ref}:%<({len(SAVE_SUBJECT) + 2},trunc)%s"
    output = git.ask("log", *selection, "--", lines=lines, format=fields, max_count=limit, stdin=lines is not None)
    found = []
    for row in filter(None, output.split("\n")):
        commit_id, parents, made_at, authored_at, name, subject = row.split(":", 5)
        commit = Commit(
            id=commit_id,
            parents=tuple(parents.split()),
            made_at=int(made_at or 0) * 1000,
            authored_at=int(authored_at or 0) * 1000,
            ref=name.removeprefix("refs/heads/"),
            is_a_save=subject.startswith(SAVE_SUBJECT),
        )
        found.append(commit)
    return found


def stashes(git: GitReader) -> list[Commit]:
    return commits(git, "--walk-reflogs", "refs/stash", ref="%gd")


def _read_commits(repository: Repository) -> None:
    git = repository.git
    listed = git.ask("for_each_ref", "refs/heads", "refs/stash", format="%(refname)")
    branches = set(listed.splitlines()) - {"refs/stash"}
    if "refs/stash" in listed.splitlines():
        repository.stashes = stashes(git)
    current = [f"refs/heads/{repository.branch}"] if repository.branch and repository.head else []
    if repository.branch is None:
        repository.unpushed += commits(git, "HEAD", "--not", "--remotes", "--branches", "--tags")
    elif current and (repository.ahead != 0 or f"refs/heads/{repository.upstream}" in branches):
        repository.unpushed += commits(git, *current, "--not", "--remotes")
    if branches - set(current):
        repository.unpushed += commits(git, "--branches", "--not", "--remotes", *current)


def _overlooked_files(git: GitReader, folder: Path) -> list[str]:
    """A sparse checkout marks the files that it leaves out in the same way, so only those that exist count."""
    marked = _MARKED_FILE.findall("\0" + git.ask("ls_files", v=True, z=True))
    return [path for path in marked if os.path.lexists(folder / path)]


def read_repository(folder: Path) -> Repository:
    git = GitReader(folder)
    overlooked = Job("repository", lambda: _overlooked_files(git, folder))
    repository = read_status(folder, git=git)
    _read_commits(repository)
    repository.overlooked = overlooked.result()
    for name, operation in _HALF_DONE.items():
        marker = git_folder(folder) / name
        if marker.exists():
            repository.half_done = operation, marker.stat().st_mtime * 1000
    return repository

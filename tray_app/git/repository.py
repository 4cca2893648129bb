"""What a repository holds that exists nowhere else."""

import os
import re
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from tray_app.engine.jobs import Job
from tray_app.git.folders import git_folder, worktrees
from tray_app.git.loose_commits import loose_tips
from tray_app.git.reader import GitReader
from tray_app.git.saves import REF_FORMAT, SAVE_REFS, SAVE_SUBJECT, SaveRef, save_refs
from tray_app.model.paths import for_system_call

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
SYMLINK = "120000"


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
    """One path that `git status` lists as not committed."""

    path: str
    staged: bool
    modified: bool
    untracked: bool = False
    deltas: tuple[Delta, ...] = ()  # from HEAD


class Commit(Struct, frozen=True, cache_hash=True):
    id: str
    parents: tuple[str, ...]
    made_at: float
    authored_at: float  # unlike `made_at`, this survives a rebase
    ref: str  # a branch, HEAD when detached, a stash, a tag's full name, or a commit's id if no ref leads to it
    is_a_save: bool = False  # Closeout made it

    @property
    def first_parent(self) -> str | None:
        return self.parents[0] if self.parents else None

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
    skipped_by_status: list[
        str
    ] = []  # tracked, but marked skip-worktree or assume-unchanged, so that status passes them over
    unpushed: list[Commit] = []
    stashes: list[Commit] = []
    saves: list[SaveRef] = []
    unfinished_operation: tuple[str, float] | None = None  # an unfinished operation such as a merge, and its time


def _tracked_change(kind: str, rest: str, origin: str | None) -> Change:
    """Parses a status record of kind 1 (changed), 2 (renamed or copied from `origin`) or u (unmerged)."""
    field_count = {"1": 7, "2": 8, "u": 9}[kind]
    *fields, path = rest.split(" ", field_count)
    states = fields[0]
    staged, modified = (state != "." for state in states)
    if kind == "u":  # Our side of the conflict stands for both HEAD and the index.
        head = index = Blob(mode=fields[3], id=fields[7])
        tree = Blob(mode=fields[5])
    else:
        head = Blob(mode=fields[2], id=fields[5])
        index = Blob(mode=fields[3], id=fields[6])
        tree = Blob(mode=fields[4])
    deltas = []
    if origin and "R" in states:
        deltas.append(Delta(origin, (head,), NO_BLOB))
    olds = (NO_BLOB if origin else head,)
    if staged:
        deltas.append(Delta(path, olds, index))
    if modified:
        deltas.append(Delta(path, olds, tree))
    return Change(path, staged=staged, modified=modified, deltas=tuple(deltas))


def _untracked_change(path: str) -> Change:
    is_nested_repository = path.endswith("/")
    deltas = () if is_nested_repository else (Delta(path, (NO_BLOB,), Blob("100644")),)
    return Change(path, staged=False, modified=False, untracked=True, deltas=deltas)


def untracked_mode(repository: Repository, path: str) -> str:
    """Returns the mode that git would give an untracked file. `git status` does not tell it."""
    mode = os.lstat(for_system_call(repository.dir / path)).st_mode
    if stat.S_ISLNK(mode):
        return SYMLINK
    return "100755" if mode & stat.S_IXUSR and repository.git.trusts_modes else "100644"


def _apply_branch_header(repository: Repository, header: str, in_full: bool) -> None:
    name, _, value = header.partition(" ")
    if name == "branch.oid":
        repository.head = None if value == "(initial)" else value
    elif name == "branch.head":
        repository.branch = None if value == "(detached)" else value
    elif name == "branch.upstream":
        repository.upstream = value
    elif name == "branch.ab" and in_full:
        repository.ahead, repository.behind = (abs(int(number)) for number in value.split())


def read_status(
    folder: Path, only: Sequence[str] = (), in_full: bool = True, git: GitReader | None = None
) -> Repository:
    """Reads the branch and the uncommitted changes, of all paths or of those in `only`.

    Without `in_full` it skips what the recorder does not need: ignored files, renames, and the counts ahead and behind.
    """
    repository = Repository(folder, git or GitReader(folder))
    output = repository.git.output(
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
            _apply_branch_header(repository, rest, in_full)
        elif kind == "?":
            repository.changes.append(_untracked_change(rest))
        elif kind == "!":
            repository.ignored.append(rest)
        elif kind in ("1", "2", "u"):
            origin = next(records) if kind == "2" else None
            repository.changes.append(_tracked_change(kind, rest, origin))
    return repository


def commits(
    git: GitReader, *selection: str, ref: str = "%S", lines: Iterable[str] | None = None, limit: int = MAX_COMMITS
) -> list[Commit]:
    """Returns the commits that `git log` selects, newest first. `lines` name further revisions."""
    fields = f"%H:%P:%ct:%at:{ref}:%<({len(SAVE_SUBJECT) + 2},trunc)%s"
    if lines is not None:  # Git reads them at this place, so a later `--not` does not apply to them.
        selection = ("--ignore-missing", "--stdin", *selection)
    output = git.output("log", *selection, "--", lines=lines, format=fields, max_count=limit)
    parsed = []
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
        parsed.append(commit)
    return parsed


def files_of(git: GitReader, commit_id: str | None) -> dict[str, Blob]:
    """Returns every file of a commit, by its path."""
    if not commit_id:
        return {}
    files = {}
    for record in filter(None, git.output("ls_tree", commit_id, r=True, z=True).split("\0")):
        fields, _, path = record.partition("\t")
        mode, _, blob_id = fields.split()
        files[path] = Blob(mode, blob_id)
    return files


def checked_out_branches(folder: Path) -> set[str]:
    """Returns the branches that the repository's working trees are on."""
    heads = (
        GitReader(tree).output_or_none("symbolic_ref", "HEAD", quiet=True) for tree in {folder, *worktrees(folder)}
    )
    return {head.removeprefix("refs/heads/") for head in heads if head}


def stashes(git: GitReader) -> list[Commit]:
    return commits(git, "--walk-reflogs", "refs/stash", ref="%gd")


def _commits_on_no_branch(repository: Repository, has_tags: bool) -> list[Commit]:
    """Returns the unpushed commits that only a tag leads to, or nothing at all."""
    tips = loose_tips(repository.dir)
    if not (tips or has_tags):
        return []
    lines = [*tips, f"^{repository.head}"] if repository.head else tips
    selection = ("--glob=refs/tags", "--not", "--remotes", "--branches")
    return commits(repository.git, *selection, lines=lines)


def _read_commits(repository: Repository) -> None:
    """Fills in the repository's stashes and saves, and the commits that no remote has."""
    git = repository.git
    listed = git.output("for_each_ref", "refs/heads", "refs/stash", "refs/tags", *SAVE_REFS, format=REF_FORMAT)
    lines = [line for line in listed.split("\n") if line]
    repository.saves = save_refs(lines)
    refs = {line.partition(" ")[0] for line in lines}
    branches = {ref for ref in refs if ref.startswith("refs/heads/")}
    if "refs/stash" in refs:
        repository.stashes = stashes(git)
    current = [f"refs/heads/{repository.branch}"] if repository.branch and repository.head else []
    if repository.branch is None:
        repository.unpushed += commits(git, "HEAD", "--not", "--remotes", "--branches")
    elif current and (repository.ahead != 0 or f"refs/heads/{repository.upstream}" in branches):
        repository.unpushed += commits(git, *current, "--not", "--remotes")
    if branches - set(current):
        repository.unpushed += commits(git, "--branches", "--not", "--remotes", *current)
    repository.unpushed += _commits_on_no_branch(repository, any(ref.startswith("refs/tags/") for ref in refs))


def _overlooked_files(git: GitReader, folder: Path) -> list[str]:
    """Returns the tracked files that `git status` skips because they are marked.

    A sparse checkout marks the files that it leaves out in the same way, so only those that exist count.
    """
    marked = _MARKED_FILE.findall("\0" + git.output("ls_files", v=True, z=True))
    return [path for path in marked if os.path.lexists(folder / path)]


def read_repository(folder: Path) -> Repository:
    git = GitReader(folder)
    skipped_by_status = Job("repository", lambda: _overlooked_files(git, folder))
    repository = read_status(folder, git=git)
    _read_commits(repository)
    repository.skipped_by_status = skipped_by_status.result()
    for name, operation in _HALF_DONE.items():
        marker = git_folder(folder) / name
        if marker.exists():
            repository.unfinished_operation = operation, marker.stat().st_mtime * 1000
    return repository

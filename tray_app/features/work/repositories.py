"""What a repository holds that exists nowhere else."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from tray_app.features.work.git_reader import GitReader
from tray_app.system.files import entries

MAX_COMMITS = 5000
_HALF_DONE = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Change(Struct, frozen=True):
    path: str
    staged: bool
    modified: bool
    untracked: bool = False
    renamed_from: str | None = None


class Commit(Struct, frozen=True):
    id: str
    made_at: float
    ref: str  # a branch, HEAD when detached, or a stash


class Repository(Struct):
    dir: Path
    git: GitReader
    branch: str | None = None  # None when detached
    has_commits: bool = True
    upstream: str | None = None
    ahead: int | None = None  # None with no upstream, or one that is gone
    behind: int | None = None
    changes: list[Change] = []
    unpushed: list[Commit] = []
    stashes: list[Commit] = []
    half_done: tuple[str, float] | None = None
    submodules: list[Path] = []

    def files_of(self, commit: Commit) -> list[str]:
        options = ("-r", "-z", "-m", "--root", "--name-only", "--no-commit-id", "--no-renames")
        return [path for path in self.git.ask("diff-tree", *options, commit.id).split("\0") if path]


def is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def repository_around(path: Path) -> Path | None:
    return next(filter(is_repository, (path, *path.parents)), None)


def discover(cwd: Path) -> list[Path]:
    if around := repository_around(cwd):
        return [around]
    children = (Path(os.path.realpath(entry.path)) for entry in entries(cwd) if entry.is_dir())
    return sorted(filter(is_repository, children))


def _read_status(repository: Repository) -> None:
    # Submodules are read as repositories of their own: git would otherwise obey their configuration here.
    options = ("--porcelain=v2", "--branch", "--ahead-behind", "-z", "-uall", "--ignore-submodules=dirty")
    records = iter(repository.git.ask("status", *options).split("\0"))
    for record in records:
        kind, _, rest = record.partition(" ")
        if kind == "#":
            name, _, value = rest.partition(" ")
            if name == "branch.oid":
                repository.has_commits = value != "(initial)"
            elif name == "branch.head":
                repository.branch = None if value == "(detached)" else value
            elif name == "branch.upstream":
                repository.upstream = value
            elif name == "branch.ab":
                repository.ahead, repository.behind = (abs(int(number)) for number in value.split())
        elif kind == "?":
            repository.changes.append(Change(rest, False, False, True))
        elif kind in ("1", "2", "u"):
            path = rest.split(" ", {"1": 7, "2": 8, "u": 9}[kind])[-1]
            origin = next(records) if kind == "2" else None
            repository.changes.append(Change(path, rest[0] != ".", rest[1] != ".", False, origin))


def _log(repository: Repository, ref_format: str, *selection: str) -> Iterator[Commit]:
    options = (f"--format=%H %ct {ref_format}", f"--max-count={MAX_COMMITS}")
    for line in repository.git.ask("log", *options, *selection, "--").splitlines():
        commit, seconds, ref = line.split(" ", 2)
        yield Commit(commit, int(seconds) * 1000, ref.removeprefix("refs/heads/"))


def _read_commits(repository: Repository) -> None:
    listed = repository.git.ask("for-each-ref", "--format=%(refname) %(worktreepath)", "refs/heads", "refs/stash")
    worktrees = dict(line.partition(" ")[::2] for line in listed.splitlines())
    if worktrees.pop("refs/stash", None) is not None:
        repository.stashes = list(_log(repository, "%gd", "--walk-reflogs", "refs/stash"))
    if repository.ahead:
        repository.unpushed += _log(
            repository, repository.branch.replace("%", "%%") if repository.branch else "HEAD", "@{upstream}..HEAD"
        )
    if repository.branch is None:
        repository.unpushed += _log(repository, "HEAD", "HEAD", "--not", "--remotes", "--branches", "--tags")
    # A branch that another worktree has checked out is that worktree's business.
    current = f"refs/heads/{repository.branch}"
    left_out = {
        ref for ref, worktree in worktrees.items() if worktree and (ref != current or repository.ahead is not None)
    }
    if repository.git.has_remotes and set(worktrees) - left_out:
        excluded = [f"--exclude={ref.removeprefix('refs/heads/')}" for ref in left_out]
        repository.unpushed += _log(
            repository, "%S", "--source", *excluded, "--branches", "--not", "--remotes", *left_out
        )


def _git_folder(folder: Path) -> Path:
    if (folder / ".git").is_dir():
        return folder / ".git"
    return folder / os.fsdecode((folder / ".git").read_bytes()).removeprefix("gitdir:").strip()


def read_repository(folder: Path) -> Repository:
    repository = Repository(folder, GitReader(folder))
    _read_status(repository)
    _read_commits(repository)
    for name, operation in _HALF_DONE.items():
        if (marker := _git_folder(folder) / name).exists():
            repository.half_done = operation, marker.stat().st_mtime * 1000
    if (folder / ".gitmodules").exists() or (_git_folder(folder) / "modules").exists():
        staged = repository.git.ask("ls-files", "--stage", "-z").split("\0")
        links = (folder / line.partition("\t")[2] for line in staged if line.startswith("160000 "))
        repository.submodules = list(filter(is_repository, links))
    return repository

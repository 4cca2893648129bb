"""Where a repository keeps its git data, read from its files without running git."""

import os
from pathlib import Path

from tray_app.system.files import canonical, read_bytes, subfolders


def _path_in(file: Path) -> str:
    return os.fsdecode(read_bytes(file) or b"").strip()


def git_folder(folder: Path) -> Path:
    """In a worktree or a submodule, `.git` is a file that names it."""
    if (folder / ".git").is_dir():
        return folder / ".git"
    return folder / (_path_in(folder / ".git").removeprefix("gitdir:").strip() or ".git")


def common_git_folder(folder: Path) -> Path:
    """The git folder that all worktrees of a repository share."""
    own = git_folder(folder)
    return own / _path_in(own / "commondir")


def common_folder(folder: Path) -> str:
    """The same, in the one spelling by which records know a repository."""
    return canonical(common_git_folder(folder))


def worktrees(folder: Path) -> list[Path]:
    common = Path(common_folder(folder))
    links = [_path_in(own / "gitdir") for own in subfolders(common / "worktrees")]
    marks = [Path(link) for link in links if os.path.isabs(link)]
    if common.name == ".git":
        marks.insert(0, common)
    return [Path(os.path.realpath(mark.parent)) for mark in marks if mark.exists()]

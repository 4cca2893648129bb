"""Where a repository keeps its git data, read from its files without running git."""

import os
from pathlib import Path

from tray_app.system.files import canonical, read_bytes, subfolders


def _path_in(file: Path) -> str:
    return os.fsdecode(read_bytes(file) or b"").strip()


def git_folder(folder: Path) -> Path:
    """Returns a working tree's own git folder. In a worktree or a submodule, `.git` is a file that names it."""
    if (folder / ".git").is_dir():
        return folder / ".git"
    return folder / (_path_in(folder / ".git").removeprefix("gitdir:").strip() or ".git")


def common_git_folder(folder: Path) -> Path:
    """The git folder that all worktrees of a repository share."""
    git_dir = git_folder(folder)
    return git_dir / _path_in(git_dir / "commondir")


def common_folder(folder: Path) -> str:
    """Returns the shared git folder as a canonical path, which is how records identify a repository."""
    return canonical(common_git_folder(folder))


def worktrees_of(common: Path) -> list[Path]:
    """Returns the working trees that share this git folder and still exist, with the main one first."""
    links = [_path_in(git_dir / "gitdir") for git_dir in subfolders(common / "worktrees")]
    dot_gits = [Path(link) for link in links if os.path.isabs(link)]
    if common.name == ".git":
        dot_gits.insert(0, common)
    return [Path(os.path.realpath(dot_git.parent)) for dot_git in dot_gits if dot_git.exists()]


def worktrees(folder: Path) -> list[Path]:
    """Returns the working trees of the repository in this folder."""
    return worktrees_of(Path(common_folder(folder)))


def missing_worktrees(common: Path) -> list[Path]:
    """Returns the git folder of each worktree whose own folder is gone."""
    git_dirs = subfolders(common / "worktrees")
    return [git_dir for git_dir in git_dirs if not (git_dir / _path_in(git_dir / "gitdir")).exists()]

"""Finds the repositories around and below a folder."""

import contextlib
import os
import posixpath
import re
from pathlib import Path

from msgspec import Struct

from tray_app.model.problems import cause_of
from tray_app.model.text import Message, msg
from tray_app.system.files import entries, is_link

MAX_FOLDERS = 100_000
_OFFICE_LOCK = re.compile(
    r"~\$(?P<office>.+\.(?:do[ct]|xl[ast]|pp[st]|pot|rtf|vsd|wps|et|dps)\w?)|\.~lock\.(?P<libre>.+)#", re.IGNORECASE
)
_MAX_OFFICE_LOCK = 512  # bytes
_PACKAGES = frozenset(("node_modules", ".git", ".venv", "venv", "site-packages", "__pycache__", ".cache"))
_GENERATED = ("node_modules", "__pycache__", "site-packages")
_GENERATED_MARKS = ("CACHEDIR.TAG", "conda-meta/history")
_IN_A_VENV = {"pyvenv.cfg", ".gitignore", ".lock", "bin", "scripts", "include", "lib", "lib64", "share", "etc", "man"}


class FoundRepositories(Struct, frozen=True):
    outer: list[Path]  # the one around the folder, or else the topmost ones below it
    inner: list[Path] = []  # submodules, worktrees and clones inside those
    problems: list[Message] = []


def is_generated(folder: Path) -> bool:
    """Whether a tool has made this folder and can make it again."""
    if folder.name in _GENERATED or any(os.path.isfile(folder / name) for name in _GENERATED_MARKS):
        return True
    # After `python -m venv .`, the folder has the user's files too.
    return os.path.isfile(folder / "pyvenv.cfg") and all(entry.name.lower() in _IN_A_VENV for entry in entries(folder))


def is_office_lock(folder: Path, path: str) -> bool:
    """Whether this is the tiny file by which Word, Excel or LibreOffice marks the document beside it as open."""
    match = _OFFICE_LOCK.fullmatch(posixpath.basename(path))
    if match is None:
        return False
    file = folder / path
    document = match["office"] or match["libre"]
    with contextlib.suppress(OSError):
        # Word writes its mark over the first one or two characters of a long name.
        names = (entry.name for entry in entries(file.parent) if entry.name != file.name and entry.is_file())
        has_document = any(document in (name, name[1:], name[2:]) for name in names)
        return has_document and file.is_file() and file.lstat().st_size <= _MAX_OFFICE_LOCK
    return False


class GeneratedFolders:
    """Finds the generated folder that a file lies in. Paths are relative to `root`, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._found: dict[str, str | None] = {"": None}

    def around(self, path: str) -> str | None:
        folder = posixpath.dirname(path)
        if folder not in self._found:
            self._found[folder] = self.around(folder) or (folder if is_generated(self._root / folder) else None)
        return self._found[folder]


def is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def repository_around(path: Path) -> Path | None:
    return next(filter(is_repository, (path, *path.parents)), None)


def discover(cwd: Path) -> FoundRepositories:
    """Finds the repositories. A link is followed only if it lies directly in `cwd` and leads to a repository."""
    around = repository_around(cwd)
    outer = [around] if around else []
    inner = list[Path]()
    problems = list[Message]()
    queue = [(str(cwd), bool(around))]
    for folder, is_inside in queue:
        if len(queue) > MAX_FOLDERS:
            problems.append(
                msg("{dir} has more than {count} folders; --repo names those to check", dir=cwd, count=MAX_FOLDERS)
            )
            break
        try:
            children = [entry for entry in entries(folder) if entry.is_dir() or entry.name == ".git"]
        except OSError as error:
            if not is_inside:  # Inside a repository, git reports the error if it matters.
                problems.append(cause_of(error))
            continue
        has_git_entry = folder != str(cwd) and any(entry.name == ".git" for entry in children)
        repositories = inner if is_inside else outer
        if has_git_entry:
            repositories.append(Path(folder))
        for entry in children:
            if entry.name in _PACKAGES:
                continue
            if not is_link(entry):
                queue.append((entry.path, is_inside or has_git_entry))
            elif folder == str(cwd) and is_repository(Path(entry.path)):
                repositories.append(Path(os.path.realpath(entry.path)))
    return FoundRepositories(sorted(set(outer)), sorted(set(inner)), problems)

"""Temporary folders in Closeout's own cache. The system's temporary folder will not do: an agent can write there.

Each has a lock file beside it. That tells a folder in use from one that a killed Closeout left, even across containers.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from tray_app.system import folders
from tray_app.system.files import entries, remove_tree
from tray_app.system.lock import is_held, locked

KINDS = ("git", "save", "rehearsal")


def root() -> Path:
    return folders.cache() / "tmp"


def _lock_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.lock")


def sweep(kind: str, before_removal: Callable[[Path], None] = lambda _: None) -> None:
    """Removes the folders of this kind that a killed Closeout left behind."""
    for entry in entries(root()):
        folder = Path(entry.path)
        with contextlib.suppress(OSError):
            if re.fullmatch(rf"{kind}-[0-9a-f]{{8}}", entry.name) and entry.is_dir() and not is_held(_lock_of(folder)):
                before_removal(folder.resolve())
                remove_tree(folder)
                _lock_of(folder).unlink(missing_ok=True)


@contextlib.contextmanager
def private_folder(kind: str, before_removal: Callable[[Path], None] = lambda _: None) -> Iterator[Path]:
    """Yields a new empty folder, and removes it afterwards."""
    assert kind in KINDS
    folders.cache().mkdir(parents=True, exist_ok=True, mode=0o700)
    sweep(kind, before_removal)
    folder = root() / f"{kind}-{os.urandom(4).hex()}"
    try:
        with locked(_lock_of(folder)):  # The lock comes first, so that no sweep takes a new folder for a dead one.
            folder.mkdir(mode=0o700)
            try:
                yield folder.resolve()
            finally:
                before_removal(folder.resolve())
                remove_tree(folder)
    finally:
        with contextlib.suppress(OSError):
            _lock_of(folder).unlink()

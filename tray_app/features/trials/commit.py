"""Moves a proven work copy into the user's profile, in an order in which DSH can start at every step.

New packages go first, and nothing loads them yet. The manifest goes last, in one rename.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from tray_app.features.trials.workbench import PNPM_STATE, moved
from tray_app.system.files import entries, is_link, read_bytes, remove_tree, write_atomically

_FILES = (*PNPM_STATE, "pnpm-workspace.yaml", "pnpm-lock.yaml", "package.json")
_BEFORE, _ADDED = ".before", ".added"


def _packages(profile: Path) -> Iterator[str]:
    for entry in entries(profile / "node_modules"):
        if entry.name.startswith("@") or entry.name == ".bin":
            yield from (
                f"{entry.name}/{inner.name}"
                for inner in entries(entry.path)
                if entry.name == ".bin" or not is_link(inner)
            )
        elif not entry.name.startswith(".") and not is_link(entry):
            yield entry.name


def _move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    os.rename(source, destination)


def forward(work: Path, profile: Path, plugin: str) -> None:
    """Can be run again after a crash at any point."""
    for name in sorted(_packages(work)):
        new, old = work / "node_modules" / name, profile / "node_modules" / name
        if os.path.lexists(old):
            if name != plugin and (
                name.startswith(".bin") or read_bytes(new / "package.json") == read_bytes(old / "package.json")
            ):
                continue
            _move(old, work / _BEFORE / "node_modules" / name)
        write_atomically(work / _ADDED / name.replace("/", " "), b"")
        _move(new, old)
    for name in _FILES:
        if (content := read_bytes(work / name)) is not None:
            if not (noted := work / _ADDED / f"file {name.replace('/', ' ')}").exists():
                if (before := read_bytes(profile / name)) is not None:
                    write_atomically(work / _BEFORE / name, before)
                write_atomically(noted, b"")
            write_atomically(profile / name, moved(content, work, profile), private=False)


def back(work: Path, profile: Path) -> None:
    for name in (name for name in reversed(_FILES) if (work / _ADDED / f"file {name.replace('/', ' ')}").exists()):
        before = read_bytes(work / _BEFORE / name)
        (profile / name).unlink(missing_ok=True) if before is None else write_atomically(profile / name, before)
    for name in (
        entry.name.replace(" ", "/") for entry in entries(work / _ADDED) if not entry.name.startswith("file ")
    ):
        added = profile / "node_modules" / name
        remove_tree(added) if added.is_dir() and not added.is_symlink() else added.unlink(missing_ok=True)
        if os.path.lexists(replaced := work / _BEFORE / "node_modules" / name):
            _move(replaced, added)

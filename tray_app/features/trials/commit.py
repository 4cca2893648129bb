"""Moves a tested work copy into the user's profile, in an order in which DSH can start at every step.

New packages go first, and nothing loads them yet. The manifest goes last, in one rename. Every step can be
repeated, so a keep that was interrupted needs no journal: it is simply run again.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from tray_app.features.trials.workbench import PNPM_STATE, with_new_path
from tray_app.system.files import entries, is_link, move, read_bytes, write_atomically

_FILES = (*PNPM_STATE, "pnpm-workspace.yaml", "pnpm-lock.yaml", "package.json")
_REPLACED = ".replaced"  # Earlier versions of packages are moved here, and are deleted with the work copy.


def _packages(profile: Path) -> Iterator[str]:
    """Yields the packages that are not links, and the programs in `.bin`, as paths within `node_modules`."""
    for entry in entries(profile / "node_modules"):
        if entry.name == ".bin":
            yield from (f".bin/{program.name}" for program in entries(entry.path))
        elif entry.name.startswith("@"):
            yield from (f"{entry.name}/{package.name}" for package in entries(entry.path) if not is_link(package))
        elif not entry.name.startswith(".") and not is_link(entry):
            yield entry.name


def _is_up_to_date(name: str, work: Path, profile: Path) -> bool:
    manifest = Path("node_modules", name, "package.json")
    return name.startswith(".bin") or read_bytes(work / manifest) == read_bytes(profile / manifest)


def _put_back(file: Path, content: bytes | None) -> None:
    if content is None:
        file.unlink(missing_ok=True)
    else:
        write_atomically(file, content, private=False)


@contextlib.contextmanager
def committed(work: Path, profile: Path, plugin: str) -> Iterator[None]:
    """Moves the work copy into the profile. If that fails, or the block raises, every step is undone again."""
    with contextlib.ExitStack() as undo:

        def move_with_undo(source: Path, destination: Path) -> None:
            move(source, destination)
            undo.callback(move, destination, source)

        for name in sorted(_packages(work)):
            place = profile / "node_modules" / name
            if os.path.lexists(place):
                if name != plugin and _is_up_to_date(name, work, profile):
                    continue
                move_with_undo(place, work / _REPLACED / name)
            move_with_undo(work / "node_modules" / name, place)
        for name in _FILES:
            content = read_bytes(work / name)
            if content is not None:
                earlier = read_bytes(profile / name)
                write_atomically(profile / name, with_new_path(content, work, profile), private=False)
                undo.callback(_put_back, profile / name, earlier)
        yield
        undo.pop_all()


def commit(work: Path, profile: Path, plugin: str) -> None:
    """Finishes a keep that was killed."""
    with committed(work, profile, plugin):
        pass

"""A bin on disk: one folder for each entry, with `entry.json` and the items under their numbers.

A session is in the bin once its main folder has moved. After a kill, recovery moves the other items to match.
Reading takes no lock and changes nothing. What is not recognised is reported, and never touched.
"""

import contextlib
import errno
import os
import re
import time
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.home import home_lock
from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_lock import LOCK_FILE
from tray_app.engine import stored
from tray_app.features import recording
from tray_app.features.bin.entries import BinEntry, BinItem
from tray_app.model.paths import for_system_call, without_long_prefix
from tray_app.model.problems import Problem, Refused, Unreadable, cause_of
from tray_app.model.text import Message, msg
from tray_app.system.files import (
    canonical,
    entries,
    move,
    remove_file,
    remove_matching,
    remove_tree,
    within,
    write_atomically,
)
from tray_app.system.transfer import is_real_folder, transfer

_ENTRY = "entry.json"
_DESTROYED = "destroyed.json"  # The entry gets this name before its first item is destroyed.
_WHOLE = "whole"  # This file says that every item has arrived.
_SLOT_NAME = re.compile(r"\d+-[0-9a-f]{6}")


class SlotState(Enum):
    WHOLE = auto()  # Every item is in the bin.
    ARRIVING = auto()  # The main item is in the bin, and others may still be outside.
    LEAVING = auto()  # The main item is in its place, and others are still in the bin.
    EMPTY = auto()  # Only the description is left.
    DESTROYING = auto()  # Destroying the items has begun.


class Slot(Struct, frozen=True):
    """The folder of one entry in the bin, with the entry's description and state."""

    bin: "Bin"
    folder: Path
    entry: BinEntry
    state: SlotState

    def kept(self, number: int) -> Path:
        """Returns the path in the bin of the item with this number."""
        return self.folder / str(number)

    def pairs(self) -> list[tuple[Path, Path]]:
        """Returns two paths for each item: where it is kept in the bin, and where it belongs."""
        return [(self.kept(number), self.bin.place_of(item)) for number, item in enumerate(self.entry.items)]


def _is_occupied(place: Path) -> bool:
    """Whether something is at this path.

    A folder with only a lock file does not count. A second command, or DSH, can leave one behind for a session that has
    gone.
    """
    if place.is_dir() and not place.is_symlink():
        return any(entry.name != LOCK_FILE for entry in entries(place))
    return os.path.lexists(place)


def _remove(path: Path) -> None:
    if is_real_folder(path):
        remove_tree(path)
    else:
        remove_file(path)


class Bin(Struct, frozen=True):
    """The bin that belongs to one folder of sessions."""

    sessions: Path  # the folder of sessions in DSH's home, with links not resolved
    folder: Path

    @classmethod
    def beside(cls, sessions: Path) -> "Bin":
        """Returns the bin next to the real folder of sessions.

        It is on the same disk as the sessions even if `sessions` is a link, so a delete is a single rename.
        """
        return cls(sessions, Path(without_long_prefix(os.path.realpath(sessions))).parent / "closeout" / "bin")

    @classmethod
    def in_home(cls, sessions: Path) -> "Bin":
        return cls(sessions, Path(without_long_prefix(os.path.realpath(sessions.parent))) / "closeout" / "bin")

    @classmethod
    def for_sessions(cls, sessions: Path) -> "Bin":
        """Returns the bin next to the sessions if it can be written, and otherwise the bin in the home.

        If `sessions` is a link to the top of a disk, nothing can be made next to it.
        """
        beside = cls.beside(sessions)
        nearest = next(folder for folder in (beside.folder, *beside.folder.parents) if folder.exists())
        is_top = os.path.ismount(os.path.realpath(sessions))
        return beside if os.access(nearest, os.W_OK) and not is_top else cls.in_home(sessions)

    @classmethod
    def for_log(cls, log: LogFile, dsh: DshFacts) -> "Bin":
        """Returns the bin for a session. Raises Refused if the session is in a home that is not trusted."""
        sessions = Path(without_long_prefix(log.path)).parents[2]
        if canonical(sessions) not in map(canonical, dsh.trusted_session_folders):
            raise Refused(msg("it is in a home that you have not named; set DSH_HOME to {home}", home=sessions.parent))
        return cls.for_sessions(sessions)

    @property
    def home(self) -> Path:
        return self.sessions.parent

    def locked(self) -> contextlib.AbstractContextManager[None]:
        """Returns the bin's lock, which must be taken before a session's own lock.

        Raises Busy if it is held elsewhere.
        """
        return home_lock(self.folder.parent.parent)

    def item_for(self, path: Path) -> BinItem:
        path = Path(without_long_prefix(path))
        if path.parent.is_relative_to(self.sessions):
            return BinItem("sessions", path.relative_to(self.sessions).as_posix())
        if path.parent.is_relative_to(self.home):
            return BinItem("home", path.relative_to(self.home).as_posix())
        raise Refused(msg("{path} is outside DSH's home", path=path))

    def place_of(self, item: BinItem) -> Path:
        bases = {"sessions": self.sessions, "home": self.home, "absolute": Path()}
        return Path(for_system_call(bases[item.base] / item.path))

    # Reading

    def _state(self, folder: Path, entry: BinEntry) -> SlotState:
        are_kept = [os.path.lexists(folder / str(number)) for number in range(len(entry.items))]
        if not any(are_kept):
            return SlotState.EMPTY
        if entry.is_copy or (are_kept[0] and (folder / _WHOLE).exists()):
            return SlotState.WHOLE
        if _is_occupied(self.place_of(entry.items[0])):
            return SlotState.LEAVING
        if not are_kept[0]:
            raise Unreadable(msg("{path} is missing", path=folder / "0"))
        return SlotState.ARRIVING

    def slot(self, folder: Path) -> Slot | None:
        """Reads the entry in a folder, or returns None if it has no description. Raises Unreadable if it is damaged."""
        entry = stored.load(folder / _ENTRY, BinEntry)
        if entry:
            return Slot(self, folder, entry, self._state(folder, entry))
        entry = stored.load(folder / _DESTROYED, BinEntry)
        return Slot(self, folder, entry, SlotState.DESTROYING) if entry else None

    def _is_another_homes(self, entry: BinEntry) -> bool:
        """Whether the entry came from another home.

        Two homes share a bin if their sessions are linked to neighbouring folders.
        """
        if not entry.sessions or not os.path.isdir(entry.sessions):
            return False
        their_sessions = Path(entry.sessions)
        return (
            canonical(their_sessions) != canonical(self.sessions) and Bin.beside(their_sessions).folder == self.folder
        )

    def read(self, problems: list[Message]) -> Iterator[Slot]:
        """Yields this home's entries, newest first. What cannot be read is noted in `problems`."""
        for name in sorted((entry.name for entry in entries(self.folder)), reverse=True):
            folder = self.folder / name
            try:
                slot = self.slot(folder)
                if slot is None and not _is_litter(folder):
                    problems.append(msg("{path} is not an item of the bin, so it is not changed", path=folder))
            except (Unreadable, OSError) as error:
                problems.append(msg("An item in the bin is not changed: {cause}", cause=cause_of(error)))
                continue
            if slot and not self._is_another_homes(slot.entry):
                yield slot

    # Changing the bin. Each method reads its entry again under the lock, since another command may have changed it.

    def _new_slot(self, entry: BinEntry) -> Slot:
        folder = self.folder / f"{time.time_ns()}-{os.urandom(3).hex()}"
        entry = replace(entry, sessions=without_long_prefix(os.path.realpath(self.sessions)))
        stored.save(folder / _ENTRY, entry)
        return Slot(self, folder, entry, SlotState.EMPTY)

    def _current(self, slot: Slot) -> Slot:
        """Reads the entry again. Raises Refused if it is no longer in the bin."""
        current = self.slot(slot.folder)
        if current is None or current.state in (SlotState.EMPTY, SlotState.DESTROYING):
            raise Refused(msg("it is not in the bin"))
        return current

    def _refuse_outside_paths(self, slot: Slot) -> None:
        for item, (kept, place) in zip(slot.entry.items, slot.pairs(), strict=True):
            if item.base == "absolute" and not self._contains(place):
                raise Refused(msg("it came from another home, so move it by hand: it is kept as {path}", path=kept))

    def _move_in(self, slot: Slot) -> None:
        self._refuse_outside_paths(slot)
        for kept, place in slot.pairs():
            if os.path.lexists(place):
                transfer(place, kept)
        (slot.folder / _WHOLE).touch()

    def _try_to_rename_back(self, slot: Slot) -> None:
        """Tries to move the main item back with a single rename.

        The entry still counts as whole meanwhile. So if this fails, a folder that later appears in its place is a
        conflict.
        """
        kept, place = slot.pairs()[0]
        try:
            move(kept, place)
        except OSError as error:
            if error.errno not in (errno.EXDEV, errno.EEXIST, errno.ENOENT):
                raise

    def _move_out(self, slot: Slot) -> None:
        """Moves the items back to their places, restores Closeout's records of the session, and removes the entry."""
        self._refuse_outside_paths(slot)
        for name, record in slot.entry.records.items():
            path = recording.records_folder(self.home) / name
            if not path.exists():
                write_atomically(path, record)
        self._try_to_rename_back(slot)
        (slot.folder / _WHOLE).unlink(missing_ok=True)
        for item, (kept, place) in zip(slot.entry.items, slot.pairs(), strict=True):
            if not os.path.lexists(kept):
                continue
            if slot.entry.is_cache(item) and place.exists():
                remove_file(kept)
            else:
                transfer(kept, place)
        self._forget(slot)

    def _forget(self, slot: Slot) -> None:
        """Removes the files that describe the entry, once its items are gone."""
        (slot.folder / _WHOLE).unlink(missing_ok=True)
        remove_matching(slot.folder, f"{re.escape(_ENTRY)}|{re.escape(_DESTROYED)}")

    def _destroy(self, slot: Slot) -> None:
        if slot.state is not SlotState.DESTROYING:
            move(slot.folder / _ENTRY, slot.folder / _DESTROYED)
        for kept, _ in slot.pairs():
            if os.path.lexists(kept):
                _remove(kept)
        self._forget(slot)

    def put(self, entry: BinEntry) -> Slot:
        """Moves the entry's items into the bin. If any of them cannot be moved, all go back."""
        with self.locked():
            slot = self._new_slot(entry)
            try:
                self._move_in(slot)
            except (Problem, OSError):
                with contextlib.suppress(Problem, OSError):  # If this fails too, the next action finishes it.
                    self._move_out(slot)
                raise
            return slot

    def keep_copy(self, entry: BinEntry, content: bytes) -> Slot:
        """Stores `content` as the entry's only item, and leaves the file where it is."""
        with self.locked():
            slot = self._new_slot(entry)
            write_atomically(slot.kept(0), content)
            return slot

    def refuse_conflicts(self, slot: Slot) -> None:
        """Raises Refused if restoring the entry would overwrite something, or would write outside this home."""
        self._refuse_outside_paths(slot)
        if slot.state is SlotState.LEAVING:
            return  # Its main item is already back in its place.
        for item, (kept, place) in zip(slot.entry.items, slot.pairs(), strict=True):
            if os.path.lexists(kept) and _is_occupied(place) and not slot.entry.is_cache(item):
                raise Refused(msg("{path} exists, and nothing is overwritten", path=place))

    def _contains(self, path: Path) -> bool:
        return any(within(canonical(path.parent), canonical(base)) for base in (self.home, self.sessions))

    def restore(self, slot: Slot) -> None:
        with self.locked():
            slot = self._current(slot)
            self.refuse_conflicts(slot)
            self._move_out(slot)

    def destroy(self, slot: Slot) -> None:
        with self.locked():
            slot = self._current(slot)
            if slot.state is SlotState.LEAVING:
                raise Refused(msg("it belongs to a session that is not in the bin; restore it instead"))
            self._destroy(slot)

    def recover(self, slot: Slot) -> None:
        """Finishes what a killed command has left half done."""
        with self.locked():
            current = self.slot(slot.folder)
            if current is None or current.state is not slot.state:
                return
            if current.state is SlotState.ARRIVING:
                self._move_in(current)
            elif current.state is SlotState.LEAVING:
                self._move_out(current)
            else:
                self._destroy(current)


def _is_litter(path: Path) -> bool:
    """Whether the path is a file manager's hidden file, or an entry's folder that holds only such files."""
    if path.name.startswith(".") and not path.is_dir():
        return True
    if not _SLOT_NAME.fullmatch(path.name):
        return False
    return all(entry.name.startswith(".") and entry.is_file() for entry in entries(path))

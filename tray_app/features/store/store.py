"""The saves of one workspace: an ordinary bare git repository in Closeout's data folder, with a branch for each save.

dulwich reads and writes it, so git need not be installed. A save exists only once its branch does, which is written
last. So a kill or a full disk leaves at most some objects that nothing uses.
"""

import contextlib
import hashlib
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Self

import msgspec
from dulwich import objects as git_objects
from dulwich.index import commit_tree
from dulwich.object_format import SHA1
from dulwich.object_store import DiskObjectStore, MemoryObjectStore, iter_tree_contents
from dulwich.objects import ObjectID, ShaFile
from dulwich.pack import write_pack
from dulwich.refs import DiskRefsContainer, Ref
from dulwich.repo import Repo
from msgspec.structs import replace

from tray_app.features.store.files import LARGE, blob_of, loose_path, read_loose, read_small, stamp_at, write_loose
from tray_app.features.store.notes import Note, Save
from tray_app.git.blobs import Blob
from tray_app.model.actions import Progress
from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import Message, clock, msg
from tray_app.system import folders
from tray_app.system.files import (
    Stamp,
    canonical,
    is_racy,
    remove_file,
    remove_tree,
    subfolders,
    sweep_drafts,
    write_atomically,
)
from tray_app.system.lock import locked

_PACK_SIZE = 16 << 20  # bytes of small files that are gathered in memory
_FEW = 100  # objects; a pack for so few would only make every later read slower
_BRANCHES = b"refs/heads/"
_Stamps = dict[bytes, tuple[Stamp, Blob]]  # by path, the files that need not be read again


def stores_folder() -> Path:
    return folders.data() / "saves"


def all_stores() -> list["Store"]:
    return [Store(path) for path in subfolders(stores_folder()) if path.suffix == ".git"]


def space_in_use() -> int:
    return sum(file.stat().st_size for file in stores_folder().glob("*.git/objects/*/*"))


def _id(text: str) -> ObjectID:
    return ObjectID(text.encode())


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._objects_folder = path / "objects"

    @classmethod
    def of(cls, folder: Path) -> Self:
        place = canonical(folder)
        name = re.sub(r"\W+", "-", os.path.basename(place), flags=re.ASCII)[:30]
        return cls(stores_folder() / f"{name}-{hashlib.sha256(os.fsencode(place)).hexdigest()[:12]}.git")

    def _objects(self) -> contextlib.closing[DiskObjectStore]:
        return contextlib.closing(DiskObjectStore(self._objects_folder, fsync_object_files=True))

    def _read(self, objects: DiskObjectStore, object_id: bytes) -> ShaFile:
        try:
            return objects[ObjectID(object_id)]
        except Exception as error:  # dulwich has an exception for each kind of damage.
            raise Unreadable(msg("{path} is damaged", path=self.path)) from error

    def saves(self, problems: list[Message] | None = None) -> Iterator[Save]:
        """Yields the saves, newest first. With `problems`, one that cannot be read is noted there and skipped."""
        if not self.path.is_dir():
            return
        refs = DiskRefsContainer(self.path)
        with self._objects() as objects:
            for name in sorted(refs.keys(Ref(_BRANCHES)), key=lambda name: name.rpartition(b"-")[2], reverse=True):
                try:
                    commit = self._read(objects, refs[Ref(_BRANCHES + name)])
                    assert isinstance(commit, git_objects.Commit)
                    save = Save(name.decode(), commit.id.decode(), commit.tree.decode(), Note.parse(commit.message))
                except (Unreadable, ValueError, KeyError):
                    cause = msg("{path} is damaged", path=self.path / os.fsdecode(name))
                    if problems is None:
                        raise Unreadable(cause) from None
                    problems.append(cause)
                else:
                    yield save

    def newest(self) -> Save | None:
        """Returns the newest complete save that can be read."""
        return next((save for save in self.saves([]) if not save.note.undoes), None)

    def files(self, save: Save | None) -> dict[str, Blob]:
        if save is None:
            return {}
        with self._objects() as objects:
            try:
                entries = list(iter_tree_contents(objects, _id(save.tree)))
            except Exception as error:  # dulwich has an exception for each kind of damage.
                raise Unreadable(msg("{path} is damaged", path=self.path)) from error
        return {os.fsdecode(entry.path): Blob(f"{entry.mode:o}", entry.sha.decode()) for entry in entries}

    def newest_with_files(self) -> tuple[Save | None, dict[str, Blob]]:
        """If the newest save is damaged, there is none to build on."""
        newest = self.newest()
        try:
            return newest, self.files(newest)
        except Unreadable:
            return None, {}

    def _has(self, objects: DiskObjectStore, object_id: ObjectID) -> bool:
        """A damaged object is removed, so that it is written again."""
        try:
            self._read(objects, object_id)
        except Unreadable:
            remove_file(loose_path(self._objects_folder, object_id.decode()))
            return False
        return True

    def _empty_packs(self) -> list[Path]:
        return [pack for pack in self._objects_folder.glob("pack/*.pack") if not pack.stat().st_size]

    def _has_blob(self, objects: DiskObjectStore, blob_id: str, trusts_packs: bool) -> bool:
        """It is not read, which would cost too much. But a power cut leaves an empty file, and that is noticed."""
        try:
            return loose_path(self._objects_folder, blob_id).stat().st_size > 0
        except FileNotFoundError:
            return trusts_packs and objects.contains_packed(_id(blob_id))

    def contents(self, blobs: Iterable[Blob]) -> Iterator[Iterable[bytes]]:
        """Yields the content of each blob, in pieces."""
        with self._objects() as objects:
            for blob in blobs:
                loose = loose_path(self._objects_folder, blob.id)
                yield read_loose(loose) if loose.exists() else self._read(objects, blob.id.encode()).as_raw_chunks()

    def unchanged(self, folder: Path, paths: Iterable[str], saved: dict[str, Blob]) -> _Stamps:
        """Returns those of the working files that are as in `saved`. A file is read only if its stamp has changed."""
        try:
            stamps = msgspec.msgpack.decode((self.path / "stamps").read_bytes(), type=_Stamps)
        except (OSError, msgspec.DecodeError):
            stamps = {}
        unchanged: _Stamps = {}
        if not saved:
            return unchanged
        trusts_packs = not self._empty_packs()
        with self._objects() as objects:
            present = [path for path in saved.keys() & paths if self._has_blob(objects, saved[path].id, trusts_packs)]
        for path in present:
            file = os.path.join(folder, path)
            with contextlib.suppress(OSError, Unreadable):
                found = stamp_at(file)
                if found:
                    known = (found.stamp, saved[path])
                    if stamps.get(os.fsencode(path)) == known or blob_of(file) == saved[path]:
                        unchanged[os.fsencode(path)] = known
        return unchanged

    def holds(self, folder: Path, paths: Collection[str]) -> set[str]:
        """Returns those of the working files that the newest save has as they are now, or has as deleted."""
        newest, saved = self.newest_with_files()
        deleted = set(paths).intersection(newest.note.deleted) if newest else set()
        unchanged = map(os.fsdecode, self.unchanged(folder, paths, saved))
        return {*unchanged, *(path for path in deleted if stamp_at(os.path.join(folder, path)) is None)}

    @contextlib.contextmanager
    def _writing(self) -> Iterator[DiskObjectStore]:
        with locked(self.path.with_suffix(".lock"), patience=600):
            if not self.path.is_dir():
                draft = self.path.with_suffix(".new")
                remove_tree(draft)
                Repo.init_bare(draft, mkdir=True, object_format="sha1").close()
                draft.rename(self.path)
            sweep_drafts(self._objects_folder)
            for unfinished in self._objects_folder.glob("*/*.lock"):
                remove_file(unfinished)
            for pack in self._empty_packs():
                remove_file(pack.with_suffix(".idx"))
                remove_file(pack)
            with self._objects() as objects:
                yield objects

    def _write(self, new: Collection[ShaFile]) -> None:
        if len(new) > _FEW:
            name = self._objects_folder / "pack" / f"pack-{os.urandom(20).hex()}"
            write_pack(str(name), list(new), SHA1, deltify=False, compression_level=1)
            return
        with self._objects() as objects:
            for item in new:
                objects.add_object(item)

    def _add_files(
        self, folder: Path, paths: Iterable[str], problems: list[Message], progress: Progress
    ) -> dict[bytes, tuple[Stamp, Blob]]:
        """Stores the files. One that cannot be read is noted in `problems`; a failure to write raises."""
        added = {}
        batch: dict[bytes, ShaFile] = {}
        batch_size = 0
        with self._objects() as objects:
            stored = {object_id for pack in objects.packs for object_id in pack}
        for path in paths:
            progress.stop_if_cancelled()
            file = os.path.join(folder, path)
            try:
                found = stamp_at(file)
                if found is None:
                    continue
                mode, stamp, _ = found
                is_large = stamp.size > LARGE
                small = None if is_large else git_objects.Blob.from_string(read_small(file, mode))
                blob_id = small.id.decode() if small else blob_of(file).id
            except FileNotFoundError:
                continue
            except (OSError, Unreadable) as error:
                problems.append(cause_of(error))
                continue
            loose = loose_path(self._objects_folder, blob_id)
            if loose.exists() and not loose.stat().st_size:
                remove_file(loose)
            if _id(blob_id) not in stored and not loose.exists():
                if small is None:
                    blob_id = write_loose(file, self._objects_folder)
                else:
                    batch[small.id] = small
                    batch_size += stamp.size
                stored.add(_id(blob_id))
            added[os.fsencode(path)] = (stamp, Blob(mode, blob_id))
            if batch_size > _PACK_SIZE:
                self._write(batch.values())
                batch = {}
                batch_size = 0
        self._write(batch.values())
        return added

    def add(self, note: Note, paths: Collection[str], problems: list[Message], progress: Progress) -> Save:
        """Saves these files of the note's folder. If the newest save has just the same, it is returned instead."""
        folder = Path(note.folder)
        with self._writing() as objects:
            newest, saved = self.newest_with_files()
            read_at = time.time_ns()
            files = self.unchanged(folder, paths, saved)
            files |= self._add_files(
                folder, (path for path in paths if os.fsencode(path) not in files), problems, progress
            )
            if not note.undoes:
                settled = {path: known for path, known in files.items() if not is_racy(known[0], read_at)}
                write_atomically(self.path / "stamps", msgspec.msgpack.encode(settled))
            trees = MemoryObjectStore()
            commit = git_objects.Commit()
            commit.tree = commit_tree(
                trees, [(path, _id(blob.id), int(blob.mode, 8)) for path, (_, blob) in files.items()]
            )
            is_same = newest and newest.tree == commit.tree.decode() and newest.note.deleted == note.deleted
            if newest and is_same and not note.undoes:
                return newest
            # Saves are ordered by this number, so it must grow even if the clock is set back.
            number = max(read_at // 1000, int(newest.note.at * 1000) + 1 if newest else 0)
            found = {path: stamp_at(os.path.join(folder, path)) for path in map(os.fsdecode, files)}
            note = replace(note, at=number / 1000, private=[path for path, it in found.items() if it and it.is_private])
            commit.author = commit.committer = b"Closeout <closeout@localhost>"
            commit.author_time = commit.commit_time = int(note.at / 1000)
            commit.author_timezone = commit.commit_timezone = 0
            commit.message = note.as_message()
            self._write([commit, *(trees[tree_id] for tree_id in trees if not self._has(objects, tree_id))])
            name = f"{clock(note.at, '%Y-%m-%d-%H%M')}-{number}"
            DiskRefsContainer(self.path)[Ref(_BRANCHES + name.encode())] = commit.id
            return Save(name, commit.id.decode(), commit.tree.decode(), note)

    def remove(self, saves: Iterable[Save]) -> None:
        """Deletes saves, and then every object that no other save uses."""
        with self._writing() as objects:
            for save in saves:
                del DiskRefsContainer(self.path)[Ref(_BRANCHES + save.ref.encode())]
            used = set()
            for save in self.saves():
                used |= {_id(save.commit), _id(save.tree)}
                used.update(entry.sha for entry in iter_tree_contents(objects, _id(save.tree), include_trees=True))
            unused = [
                file for file in self._objects_folder.glob("??/*") if _id(file.parent.name + file.name) not in used
            ]
            for pack in objects.packs:
                if not used.issuperset(pack):
                    self._write([pack[object_id] for object_id in used.intersection(pack)])
                    unused += [Path(pack.data.path).with_suffix(".idx"), Path(pack.data.path)]
            objects.close()  # Windows cannot delete an open file.
            for file in unused:
                remove_file(file)

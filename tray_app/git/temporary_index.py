"""An index of Closeout's own, in which an action builds a tree while the repository's index stays as it is."""

import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from tray_app.git.repository import Blob
from tray_app.git.writer import GitWriter

_CHMOD = {"100755": "+x", "100644": "-x"}


def _null_separated(paths: Iterable[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


class TemporaryIndex:
    def __init__(self, folder: Path, place: Path, commit_id: str | None, cancel: threading.Event) -> None:
        """Makes an index in the folder `place`, with the files of that commit."""
        self.git = GitWriter(folder, cancel, place / "index")
        self.git.run("read_tree", commit_id or "--empty")

    def store(self, content: bytes, mode: str, filtered_as: str | None = None) -> Blob:
        """Writes a blob. With `filtered_as`, the content is converted as that file's would be."""
        options = {"path": filtered_as} if filtered_as else {"no_filters": True}
        return Blob(mode, self.git.run("hash_object", w=True, stdin=True, stdin_data=content, **options))

    def set_blobs(self, blobs: Mapping[str, Blob]) -> None:
        """Puts the blobs at these paths. One whose mode is zero removes its path."""
        # Unlike --remove, this also works where a file of that name in another letter case is on the disk.
        removed = [path for path, blob in blobs.items() if not int(blob.mode)]
        if removed:
            self.git.run("update_index", "--stdin", force_remove=True, z=True, stdin_data=_null_separated(removed))
        entries = [f"{blob.mode} {blob.id}\t{path}" for path, blob in blobs.items() if int(blob.mode)]
        if entries:
            self.git.run("update_index", "--index-info", z=True, stdin_data=_null_separated(entries))

    def add_working_files(self, modes: Mapping[str, str]) -> None:
        """Adds files of the working tree, each with the given mode, or with its own where that is empty."""
        for mode in set(modes.values()):
            paths = _null_separated(path for path in modes if modes[path] == mode)
            options = {"add": True, "replace": True, "z": True, "chmod": _CHMOD.get(mode)}
            self.git.run("update_index", "--stdin", stdin_data=paths, **options)

    def blobs(self) -> dict[str, Blob]:
        """Returns what the index holds, by path."""
        blobs = {}
        for record in filter(None, self.git.run("ls_files", stage=True, z=True).split("\0")):
            fields, _, path = record.partition("\t")
            mode, blob_id, _ = fields.split()
            blobs[path] = Blob(mode, blob_id)
        return blobs

    def check_out(self, folder: Path) -> None:
        """Writes all its files below another folder, converted as in a checkout."""
        self.git.run("checkout_index", all=True, force=True, prefix=f"{folder.as_posix()}/")

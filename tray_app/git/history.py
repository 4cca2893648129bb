"""What commits and uncommitted changes do to files. Each commit and blob is read once."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from tray_app.git.content import ABSENT, MAX_TEXT, DiffLevel, LineHashes, Version, difference, read_file
from tray_app.git.reader import GitReader
from tray_app.git.repository import SUBMODULE, Blob, Commit, Delta

T = TypeVar("T")


class History:
    def __init__(self, git: GitReader, folder: Path) -> None:
        self._git = git
        self._folder = folder
        self._deltas: dict[str, list[Delta]] = {}
        self._blobs: dict[Blob, Version] = {}
        self.files: dict[str, Version] = {}  # of the working tree, each as it was when first asked for

    def deltas(self, commits: Sequence[Commit]) -> Iterator[tuple[Commit, Delta]]:
        unread = [commit for commit in commits if commit.id not in self._deltas]
        if unread:
            self._read_deltas(unread)
        return ((commit, delta) for commit in commits for delta in self._deltas[commit.id])

    def _read_deltas(self, commits: list[Commit]) -> None:
        found: dict[str, list[Delta]] = {commit.id: [] for commit in commits}
        lines = []
        parts = {}
        for commit in commits:
            if commit.is_stash:  # the working tree against HEAD, then the index and the untracked files
                lines += [f"{commit.id} {commit.parents[0]}", *commit.parents[1:]]
                parts[commit.id] = commit.parents[1:]
            else:
                lines.append(commit.id)
        # With `c`, a merge shows only the files that differ from all of its parents.
        output = self._git.ask(
            "diff_tree",
            lines=lines,
            stdin=True,
            r=True,
            z=True,
            c=True,
            root=True,
            raw=True,
            no_abbrev=True,
            no_renames=True,
        )
        words = iter(output.split("\0"))
        current: list[Delta] = []
        for word in words:
            if word.startswith(":"):
                *fields, _ = word.lstrip(":").split()
                *olds, new = map(Blob, fields[: len(fields) // 2], fields[len(fields) // 2 :])
                current.append(Delta(next(words), tuple(olds), new))
            else:
                current = found[word.strip()] = []
        for stash, others in parts.items():
            found[stash] += (delta for other in others for delta in found.get(other, ()))
        self._deltas |= found

    def load(self, deltas: Iterable[Delta]) -> None:
        """Reads their blobs in one go."""
        wanted = {blob for delta in deltas for blob in (*delta.olds, delta.new) if blob not in self._blobs}
        stored = [blob for blob in wanted if blob.id and int(blob.mode) and blob.mode != SUBMODULE]
        texts = self._texts({blob.id for blob in stored}) if stored else {}
        self._blobs |= {blob: Version(blob.mode, texts.get(blob.id), blob.id) for blob in wanted if blob.id}

    def _texts(self, ids: set[str]) -> dict[str, bytes]:
        sizes = (line.split() for line in self._git.ask("cat_file", batch_check=True, lines=ids).splitlines())
        small = {row[0]: int(row[2]) for row in sizes if len(row) == 3 and int(row[2]) <= MAX_TEXT}
        output = self._git.ask("cat_file", batch=True, lines=small).encode(errors="surrogateescape")
        texts = {}
        at = 0
        for name, size in small.items():
            start = output.index(b"\n", at) + 1
            texts[name] = output[start : start + size]
            at = start + size + 1
        return texts

    def version(self, path: str, blob: Blob) -> Version:
        if not int(blob.mode):
            return ABSENT
        if blob.id:
            return self._blobs[blob]
        if path not in self.files:
            self.files[path] = read_file(self._folder / path, blob.mode)
        return self.files[path]

    def line_hashes(self, deltas: Iterable[Delta], level: DiffLevel) -> LineHashes:
        deltas = list(deltas)
        self.load(deltas)
        each = (
            difference([self.version(path, old) for old in olds], self.version(path, new), level)
            for path, olds, new in deltas
        )
        return frozenset[int]().union(*each)


def by_path(pairs: Iterable[tuple[T, Delta]]) -> dict[str, list[tuple[T, Delta]]]:
    grouped: dict[str, list[tuple[T, Delta]]] = {}
    for pair in pairs:
        grouped.setdefault(pair[1].path, []).append(pair)
    return grouped

"""What commits and uncommitted changes do to files. Each commit and blob is read once."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from tray_app.git.content import ABSENT, MAX_TEXT, DiffLevel, LineHashes, Version, difference, read_file
from tray_app.git.reader import GitReader
from tray_app.git.repository import SUBMODULE, Blob, Commit, Delta
from tray_app.model.problems import Unreadable

T = TypeVar("T")


def _parse_diff_tree(output: str) -> dict[str, list[Delta]]:
    """Reads the output of `git diff-tree --raw -z` into the deltas of each commit."""
    deltas: dict[str, list[Delta]] = {}
    current: list[Delta] = []
    words = iter(output.split("\0"))
    for word in words:
        if word.startswith(":"):  # It holds the modes, as many ids, and a status. The next word is the path.
            *fields, _status = word.lstrip(":").split()
            count = len(fields) // 2
            *olds, new = map(Blob, fields[:count], fields[count:])
            current.append(Delta(next(words), tuple(olds), new))
        else:
            current = []
            deltas[word.strip()] = current
    return deltas


class History:
    def __init__(self, git: GitReader, folder: Path) -> None:
        self._git = git
        self._folder = folder
        self._deltas: dict[str, list[Delta]] = {}
        self._blobs: dict[Blob, Version] = {}
        self.files: dict[str, Version] = {}  # the working tree's files, each as it was when first asked for

    def deltas(self, commits: Sequence[Commit]) -> Iterator[tuple[Commit, Delta]]:
        """Returns every file change of these commits, each with its commit."""
        unread = [commit for commit in commits if commit.id not in self._deltas]
        if unread:
            self._read_deltas(unread)
        return ((commit, delta) for commit in commits for delta in self._deltas[commit.id])

    def pushed_deltas(self, commits: Sequence[Commit]) -> Iterator[tuple[Commit, Delta]]:
        """Like `deltas`, for commits from a remote. If a partial clone lacks their trees, only the saves are read.

        Work that only such a commit holds then counts as not pushed.
        """
        try:
            return self.deltas(commits)
        except Unreadable:
            if not self._git.is_partial_clone:
                raise
            return self.deltas([commit for commit in commits if commit.is_a_save])

    def _read_deltas(self, commits: list[Commit]) -> None:
        lines = []
        stash_parts = {}
        for commit in commits:
            if commit.is_stash:
                # A stash is the working tree against HEAD. Its other parents hold the index and the untracked files.
                lines += [f"{commit.id} {commit.parents[0]}", *commit.parents[1:]]
                stash_parts[commit.id] = commit.parents[1:]
            else:
                lines.append(commit.id)
        # With `c`, a merge shows only the files that differ from all of its parents.
        output = self._git.output(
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
        deltas: dict[str, list[Delta]] = {commit.id: [] for commit in commits}
        deltas |= _parse_diff_tree(output)
        for stash, parts in stash_parts.items():
            for part in parts:
                deltas[stash] += deltas.get(part, ())
        self._deltas |= deltas

    def between(self, old: str | None, new: str) -> list[Delta]:
        """Returns what differs between two commits. Without `old`, every file of `new` is added."""
        old = old or self._git.output("hash_object", t="tree", stdin=True).strip()
        output = self._git.output("diff_tree", old, new, r=True, z=True, raw=True, no_abbrev=True, no_renames=True)
        return _parse_diff_tree(f"{new}\0{output}")[new]

    def first_level_that_shows(self, delta: Delta) -> DiffLevel:
        for level in DiffLevel:
            if self.line_hashes([delta], level):
                return level
        return DiffLevel.BYTES

    def load(self, deltas: Iterable[Delta]) -> None:
        """Reads all blobs of these deltas at once, so that `version` can return them."""
        blobs: set[Blob] = set()
        for delta in deltas:
            blobs.update(delta.olds, [delta.new])
        wanted = {blob for blob in blobs if blob not in self._blobs}
        stored = [blob for blob in wanted if blob.id and int(blob.mode) and blob.mode != SUBMODULE]
        texts = self._texts({blob.id for blob in stored}) if stored else {}
        self._blobs |= {blob: Version(blob.mode, texts.get(blob.id), blob.id) for blob in wanted if blob.id}

    def sizes(self, ids: Iterable[str]) -> dict[str, int]:
        """Returns the size of each of these blobs that is in this clone."""
        sizes = {}
        for line in self._git.output("cat_file", batch_check=True, lines=ids).splitlines():
            match line.split():
                case [blob_id, _, length]:  # The line of a missing blob has only two words.
                    sizes[blob_id] = int(length)
        return sizes

    def _texts(self, ids: set[str]) -> dict[str, bytes]:
        """Returns the content of the blobs that are in this clone and small enough, by id."""
        return self.contents({blob_id: size for blob_id, size in self.sizes(ids).items() if size <= MAX_TEXT})

    def contents(self, sizes: dict[str, int]) -> dict[str, bytes]:
        """Returns the content of each of these blobs, whose sizes are given."""
        output = self._git.output("cat_file", batch=True, lines=sizes).encode(errors="surrogateescape")
        texts = {}
        position = 0
        for name, size in sizes.items():
            start = output.index(b"\n", position) + 1
            texts[name] = output[start : start + size]
            position = start + size + 1
        return texts

    def version(self, path: str, blob: Blob) -> Version:
        """Returns the content of a blob that `load` has read. A blob without an id is the working tree's file."""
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
        differences = (
            difference([self.version(path, old) for old in olds], self.version(path, new), level)
            for path, olds, new in deltas
        )
        return frozenset[int]().union(*differences)


def by_path(pairs: Iterable[tuple[T, Delta]]) -> dict[str, list[tuple[T, Delta]]]:
    grouped: dict[str, list[tuple[T, Delta]]] = {}
    for source, delta in pairs:
        grouped.setdefault(delta.path, []).append((source, delta))
    return grouped

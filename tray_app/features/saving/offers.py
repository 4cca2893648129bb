"""Lists the files that a push offers, and guesses for each whether only agents have changed it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from tray_app.features.attribution import SessionWork
from tray_app.features.saving.risks import Risk, risk_of
from tray_app.git.blobs import Delta
from tray_app.git.commits import fork_point
from tray_app.git.programs_run import filters_of
from tray_app.git.unpushed import Version
from tray_app.model.problems import Refused
from tray_app.model.text import msg

MAX_FILES = 5000


class Source(Struct, frozen=True):
    """Where files come from. Each source becomes one commit."""

    base: str | None  # the commit of the remote that they are changes to
    name: str = ""  # a branch, a stash or the index; empty for the working tree
    age: int = 0  # Older versions of the same files need a commit before it.


class Offer(Struct, frozen=True):
    source: Source
    delta: Delta
    place: str
    is_agents: bool
    risk: Risk | None

    @property
    def step_id(self) -> str:
        source = f" in {self.source.name} {self.source.age}" if self.source.name else ""
        return f"file {self.delta.path}{source}"

    @property
    def key(self) -> str:
        """What a tick is remembered by. One for a secret holds only for that content."""
        return f"{self.place}\n{self.delta.new.id}" if self.risk is Risk.SECRET else self.place


class Offers:
    """The files of these sessions in one working tree. With `takes_all`, anyone's changes there are offered too."""

    def __init__(self, works: Sequence[SessionWork], remote: str, takes_all: bool) -> None:
        self._works = works
        self._work = works[0]
        self._remote = remote
        self._takes_all = takes_all
        status = self._work.status
        self.working_tree = Source(fork_point(status.git, status.head, remote))
        self.changed = status.changed_since(self.working_tree.base)
        self._own_paths = {path for work in works for path in work.left}
        doubted = {version.path for work in works for version in work.doubted}
        paths = self.changed if takes_all else sorted(self.changed.keys() & (self._own_paths | doubted))
        found = [*self._outside_working_tree(), *((self.working_tree, self.changed[path]) for path in paths)]
        if len(found) > MAX_FILES:
            raise Refused(msg("more than {count} files are not pushed; push them with git", count=MAX_FILES))
        self.filters = filters_of(status.git, (delta.path for _, delta in found)) if found else {}
        self.has_guesses = False
        self.files = [self._offer(source, delta) for source, delta in found]

    def _is_in_working_tree(self, version: Version, work: SessionWork) -> bool:
        """Whether pushing the working file is enough to settle this version."""
        delta = self.changed.get(version.path)
        left = work.left.get(version.path) if work.tree.place in version.worktrees else None
        return not version.path or bool(delta and delta.new in (version.blob, left))

    def _outside_working_tree(self) -> Iterator[tuple[Source, Delta]]:
        """Yields the versions at risk that only a commit, a stash or the index holds, with the oldest first."""
        holders: dict[str, dict[str, list[Version]]] = {}
        for work in self._works:
            for version in (*work.claimed, *(() if self._takes_all else work.doubted)):
                if (version.commit or version.is_only_staged) and not self._is_in_working_tree(version, work):
                    held = holders.setdefault(version.commit.ref if version.commit else "index", {})
                    held.setdefault(version.path, []).append(version)
        everything = self._work.index.unpushed.versions
        for name, by_path in sorted(holders.items()):
            commits = [version.commit for versions in by_path.values() for version in versions if version.commit]
            newest = max(commits, key=lambda commit: commit.made_at, default=None)
            base = fork_point(self._work.status.git, newest.id, self._remote) if newest else self.working_tree.base
            for path, versions in sorted(by_path.items()):
                blobs = dict.fromkeys(version.blob for version in sorted(versions, key=everything[path].index))
                for age, blob in enumerate(blobs):
                    yield Source(base, name, age), Delta(path, everything[path][-1].old, blob)

    def _is_agents(self, source: Source, delta: Delta) -> bool:
        index = self._work.index
        recorded = index.agents_work.is_only_theirs(delta.path, delta.new)
        if recorded or index.unpushed.pushed().is_in_a_save(delta.path, delta.new):
            return True
        if recorded is not None or delta.path not in self._own_paths:
            return False
        is_only_renamed = delta.new.exists and delta.new.id in index.unpushed.base_ids
        is_a_guess = not source.name and any(work.wrote_last(delta.path) for work in self._works)
        self.has_guesses |= is_a_guess
        return is_only_renamed or is_a_guess

    def _offer(self, source: Source, delta: Delta) -> Offer:
        place = self._work.place(delta.path)
        risk = risk_of(self._work.status.git, delta, not source.name, self.filters.get(delta.path) == "lfs")
        if risk is None and any(place in work.decisions.kept for work in self._works):
            risk = Risk.KEPT
        return Offer(source, delta, place, self._is_agents(source, delta), risk)

"""Reports files that the session wrote where git does not look: ignored files, and files in no repository."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features import handoffs
from tray_app.features.attribution import (
    DISK_LIMIT,
    SKIPPED_FOLDERS,
    SLACK_MS,
    FolderView,
    Ownership,
    attribute_work,
    disk,
    ownership_of,
    scratch_folders,
)
from tray_app.features.work.wording import LISTED
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, unchecked
from tray_app.model.pages import OpenPath
from tray_app.model.shell import show_file
from tray_app.model.text import first_few, msg, plural, verbatim
from tray_app.system import folders
from tray_app.system.files import canonical, fold_case, within

OUTSIDE_GIT = Kind(
    "files-outside-git",
    Group.GLANCE,
    plural("It wrote {n} file that is not tracked by git", "It wrote {n} files that are not tracked by git"),
)
LOST_BY_ARCHIVING = Kind(
    "files-lost-by-archiving",
    Group.MUST,
    plural(
        "Archiving removes its worktree, with {n} ignored file that it wrote",
        "Archiving removes its worktree, with {n} ignored files that it wrote",
    ),
    topic=Topic.ARCHIVING,
)
UNCHECKED = unchecked("files-outside-git", msg("Files that are not tracked by git"))
_BY_PRODUCTS = (".pyc", ".o", ".obj", ".class", ".log", ".tsbuildinfo", ".ds_store")


def _written_by_name(ownership: Ownership, ignored: set[str]) -> Iterator[str]:
    """Yields the files that calls named and that are ignored or in no repository."""
    ignored_by_folder = defaultdict[str, set[str]](set)
    for path in ignored:
        ignored_by_folder[os.path.dirname(path)].add(os.path.basename(path))
    for folder, groups in ownership.named.items():
        is_outside_git = not ownership.repository_of(folder) or _is_ignored(Path(folder), ignored)
        for named in groups:
            names = named.names if is_outside_git else ignored_by_folder[folder] & named.names.keys()
            for name in names:
                yield os.path.join(folder, name)


def _is_ignored(folder: Path, ignored: set[str]) -> bool:
    return any(str(path) in ignored for path in (folder, *folder.parents))


def _is_by_product(path: str) -> bool:
    return path.lower().endswith(_BY_PRODUCTS)


def _is_within_any(path: str, parents: frozenset[str]) -> bool:
    return any(within(fold_case(path), parent) for parent in parents)


def _made_by_commands(facts: SessionFacts, place: Path, without: frozenset[str]) -> Iterator[str]:
    """Yields the files at or below `place` that changed while one of the session's commands ran."""
    view = FolderView(ownership_of(facts), place)
    if not view.runs or place.name in SKIPPED_FOLDERS:
        return
    if place.is_dir():
        scanned = disk(facts.dsh).scan(place, facts.since - SLACK_MS, is_scratch=False, without=without)
        for parent, files in scanned.files.items():
            for batch, reason in view.owned(fold_case(parent), files):
                if reason:
                    yield from (os.path.join(parent, name) for _, _, _, name in batch)
    elif os.path.lexists(place) and view.reason_by_time(canonical(place), place.lstat().st_mtime * 1000):
        yield str(place)


def _ignored_paths(facts: SessionFacts) -> list[Path]:
    paths = []
    for session_work in attribute_work(facts).session_works:
        repository = session_work.unpushed_work.repository
        paths += [repository.dir / path for path in (*repository.ignored, *repository.skipped_by_status)]
    return paths


def _excluded_folders(facts: SessionFacts) -> frozenset[str]:
    """Returns the folders that other checks report on, and those of DSH and of Closeout."""
    excluded = [str(real) for real in scratch_folders(facts).values() if real]
    excluded += attempt(lambda: [str(handoffs.workspace(facts).ledger)], [])
    excluded += [str(facts.home), str(folders.data())]
    return frozenset(map(canonical, excluded))


@fact(DISK_LIMIT)
def _files(facts: SessionFacts) -> list[str]:
    """Lists the files that the session wrote and that git does not track."""
    ownership = ownership_of(facts)
    ignored = _ignored_paths(facts)
    excluded = _excluded_folders(facts)
    places = [path for path in ignored if not _is_by_product(path.name)]
    if not ownership.repository_of(str(facts.real_cwd)):
        places.append(facts.real_cwd)
    named = _written_by_name(ownership, {fold_case(str(path)) for path in ignored})
    paths = [path for path in named if os.path.isfile(path)]
    for place in places:
        if ownership.places and not _is_within_any(str(place), excluded):
            paths += [path for path in _made_by_commands(facts, place, excluded) if not _is_by_product(path)]
    distinct = {fold_case(path): path for path in paths}
    return [path for path in distinct.values() if not _is_within_any(path, excluded)]


def _shown_path(path: str, cwd: Path) -> Path:
    return Path(path).relative_to(cwd) if within(path, str(cwd)) else Path(path)


def _finding(kind: Kind, paths: list[str], facts: SessionFacts) -> Iterator[Finding]:
    if paths:
        folder = Path(paths[0]).parent
        details = first_few([verbatim(_shown_path(path, facts.real_cwd)) for path in paths], LISTED)
        yield kind.found(step=NextStep(show_file(folder), OpenPath(folder)), n=len(paths), details=details)


def _rule(facts: SessionFacts) -> Iterator[Finding]:
    attribute_work(facts)  # It has time limits of its own, so it must not run within that of `_files`.
    if attempt(lambda: facts.real_cwd, None) is None:
        return
    ownership = attempt(lambda: ownership_of(facts), None)
    if not (ownership and ownership.actors and ownership.has_written):
        return
    session = facts.readable_session
    worktrees = frozenset(map(canonical, session.summary.worktrees)) if session else frozenset()
    paths = _files(facts)
    yield from _finding(LOST_BY_ARCHIVING, [path for path in paths if _is_within_any(path, worktrees)], facts)
    yield from _finding(OUTSIDE_GIT, [path for path in paths if not _is_within_any(path, worktrees)], facts)


OUTSIDE_GIT_CHECK = Check(UNCHECKED, _rule)

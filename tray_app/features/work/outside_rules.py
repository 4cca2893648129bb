"""Files that the session wrote where git does not look: ignored ones, and those in no repository."""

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
from tray_app.features.work.repository_rules import LISTED
from tray_app.model.findings import Finding, Group, Kind, NextStep, unchecked
from tray_app.model.pages import OpenPath
from tray_app.model.shell import show_file
from tray_app.model.text import first_few, msg, plural, verbatim
from tray_app.system import folders
from tray_app.system.files import canonical, fold_case, within

OUTSIDE_GIT = Kind(
    "files-outside-git",
    Group.GLANCE,
    plural("It wrote {n} file that git does not look after", "It wrote {n} files that git does not look after"),
)
UNCHECKED = unchecked("files-outside-git", msg("Files that git does not look after"))
_BY_PRODUCTS = (".pyc", ".o", ".obj", ".class", ".log", ".tsbuildinfo", ".ds_store")


def _named(own: Ownership, ignored: set[str]) -> Iterator[str]:
    by_folder = defaultdict[str, set[str]](set)
    for path in ignored:
        by_folder[os.path.dirname(path)].add(os.path.basename(path))
    for folder, found in own.named.items():
        is_unseen = not own.around(folder) or any(str(up) in ignored for up in (Path(folder), *Path(folder).parents))
        for named in found:
            inside = by_folder[folder]
            yield from (
                os.path.join(folder, name) for name in (named.names if is_unseen else inside & named.names.keys())
            )


def _made_by_commands(facts: SessionFacts, place: Path, without: frozenset[str]) -> Iterator[str]:
    view = FolderView(ownership_of(facts), place)
    if not view.ran or place.name in SKIPPED_FOLDERS:
        return
    if place.is_dir():
        scanned = disk(facts.dsh).scan(place, facts.since - SLACK_MS, is_scratch=False, without=without)
        for parent, files in scanned.files.items():
            runs = view.owned(fold_case(parent), files)
            yield from (os.path.join(parent, file[3]) for run, reason in runs if reason for file in run)
    elif os.path.lexists(place) and view.why_then(canonical(place), place.lstat().st_mtime * 1000):
        yield str(place)


@fact(DISK_LIMIT)
def _files(facts: SessionFacts) -> list[str]:
    own = ownership_of(facts)
    repositories = [session_work.unpushed_work.repository for session_work in attribute_work(facts).found]
    ignored = [
        repository.dir / path for repository in repositories for path in (*repository.ignored, *repository.overlooked)
    ]
    counted = [str(real) for real in scratch_folders(facts).values() if real]
    counted += attempt(lambda: [str(handoffs.workspace(facts).ledger)], [])
    others = frozenset(map(canonical, [*counted, str(facts.home), str(folders.data())]))
    places = [path for path in ignored if not path.name.lower().endswith(_BY_PRODUCTS)]
    places += [] if own.around(str(facts.real_cwd)) else [facts.real_cwd]
    places = [place for place in places if not any(within(fold_case(str(place)), other) for other in others)]
    made = (path for place in places for path in _made_by_commands(facts, place, others)) if own.places else ()
    named = _named(own, {fold_case(str(path)) for path in ignored})
    paths = (*filter(os.path.isfile, named), *(path for path in made if not path.lower().endswith(_BY_PRODUCTS)))
    distinct = {fold_case(path): path for path in paths}
    return [path for key, path in distinct.items() if not any(within(key, other) for other in others)]


def _rule(facts: SessionFacts) -> Iterator[Finding]:
    attribute_work(facts)  # It has time limits of its own, so it must not run within that of `_files`.
    own = attempt(lambda: facts.real_cwd and ownership_of(facts), None)
    if own and own.actors and own.has_written and (paths := _files(facts)):
        folder = Path(paths[0]).parent
        names = (
            Path(path).relative_to(facts.real_cwd) if within(path, str(facts.real_cwd)) else Path(path)
            for path in paths
        )
        details = first_few([verbatim(name) for name in names], LISTED)
        yield OUTSIDE_GIT.found(step=NextStep(show_file(folder), OpenPath(folder)), n=len(paths), details=details)


OUTSIDE_GIT_CHECK = Check(UNCHECKED, _rule)

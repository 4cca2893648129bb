"""Finds the files that a session wrote where git does not look: ignored files, and files in no repository."""

import os
from collections.abc import Iterator, Set
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features import handoffs
from tray_app.features.attribution.facts import DISK_LIMIT, disk, ownership_of, scratch_folders
from tray_app.features.attribution.ownership import FolderView
from tray_app.features.attribution.repositories import attribute_work
from tray_app.features.attribution.scratch import SKIPPED_FOLDERS, Scan
from tray_app.features.attribution.spans import SLACK_MS
from tray_app.system import folders
from tray_app.system.files import canonical, file_times, fold_case, is_within_any

_BY_PRODUCTS = (".pyc", ".o", ".obj", ".class", ".log", ".tsbuildinfo", ".ds_store")


def _made_by_commands(facts: SessionFacts, path: Path, without: frozenset[str]) -> Iterator[str]:
    """Yields the files at or below `path` that changed while one of the session's commands ran."""
    view = FolderView(ownership_of(facts), path)
    if not view.runs or path.name in SKIPPED_FOLDERS or not os.path.lexists(path):
        return
    if path.is_dir():
        scan = disk(facts.dsh).scan(path, facts.since - SLACK_MS, is_scratch=False, without=without)
    else:
        scan = Scan({str(path): file_times(path)})
    yield from (file for file in scan.owned(view) if not file.lower().endswith(_BY_PRODUCTS))


def _reported_elsewhere(facts: SessionFacts) -> frozenset[str]:
    """Returns the folders that other checks report on, and those of DSH and of Closeout."""
    ledger = attempt(lambda: handoffs.workspace(facts).ledger, None)
    excluded = (*scratch_folders(facts).values(), ledger, facts.home, folders.data())
    return frozenset(map(canonical, filter(None, excluded)))


def _unseen_by_git(facts: SessionFacts) -> Set[Path]:
    statuses = (work.status for work in attribute_work(facts).session_works)
    return {status.dir / path for status in statuses for path in (*status.ignored, *status.overlooked)}


@fact(DISK_LIMIT)
def files_outside_git(facts: SessionFacts) -> list[str]:
    ownership = ownership_of(facts)
    excluded = _reported_elsewhere(facts)
    unseen = _unseen_by_git(facts)
    generated = (
        work.status.dir / path for work in attribute_work(facts).session_works for path in work.status.generated
    )
    unseen_places = {fold_case(str(path)) for path in (*unseen, *generated)}
    paths = [
        path
        for place, path in ownership.spelled.items()
        if (not ownership.repository_of(os.path.dirname(place)) or is_within_any(place, unseen_places))
        and os.path.isfile(path)
    ]
    plain = [] if ownership.repository_of(str(facts.real_cwd)) else [facts.real_cwd]
    for path in (*sorted(unseen), *plain) if ownership.runs else ():
        if not is_within_any(fold_case(str(path)), excluded):
            paths += _made_by_commands(facts, path, excluded)
    return [path for path in dict.fromkeys(paths) if not is_within_any(fold_case(path), excluded)]

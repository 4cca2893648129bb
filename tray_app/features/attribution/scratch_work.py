"""Counts the files of a scratch folder by whose they are."""

import heapq
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.session_facts import SessionFacts
from tray_app.features.attribution.decisions import decisions_of
from tray_app.features.attribution.facts import disk, ownership_of
from tray_app.features.attribution.ownership import FolderView
from tray_app.features.attribution.spans import SLACK_MS
from tray_app.model.text import Message
from tray_app.system.files import FileTimes, fold_case

NEWEST = 12  # how many of the session's files are named


class ScratchWork(Struct):
    """The new files of one scratch folder."""

    total: int  # the session's files that are at risk
    kept: int  # its files that the user keeps on this computer only
    others: int
    reasons: set[Message]
    newest: dict[str, FileTimes]
    problems: list[Message]


def find_scratch_work(facts: SessionFacts, folder: Path) -> ScratchWork:
    """Counts the files that changed since the session began. `folder` must be a real path."""
    since = facts.since - SLACK_MS
    scan = disk(facts.dsh).scan(folder, since)  # A scan that older sessions share also holds older files.
    view = FolderView(ownership_of(facts), folder)
    owned = scan.owned(view)
    at_risk = list(owned)
    decisions = decisions_of(facts)
    if decisions.kept:
        at_risk = [path for path in owned if max(scan.files[path]) > decisions.kept_until(view.folder, fold_case(path))]
    return ScratchWork(
        total=len(at_risk),
        kept=len(owned) - len(at_risk),
        others=scan.count_since(since) - sum(max(scan.files[path]) >= since for path in owned),
        reasons=set({id(reason): reason for reason in owned.values()}.values()),  # Hashing each would be slow.
        newest={path: scan.files[path] for path in heapq.nlargest(NEWEST, at_risk, key=scan.files.__getitem__)},
        problems=scan.problems,
    )

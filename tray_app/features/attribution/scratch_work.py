"""Counts the files of a scratch folder by whose they are."""

import heapq
import os
from bisect import bisect_left
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.session_facts import SessionFacts
from tray_app.features.attribution.decisions import Decisions, decisions_of
from tray_app.features.attribution.facts import disk, ownership_of
from tray_app.features.attribution.ownership import FolderView
from tray_app.features.attribution.scratch import File, Scratch
from tray_app.features.attribution.spans import SLACK_MS
from tray_app.model.text import Message
from tray_app.system.files import canonical, fold_case

NEWEST = 12  # how many of the session's files are named


class ScratchWork(Struct):
    """The new files of one scratch folder."""

    total: int = 0  # the session's files that are at risk
    kept: int = 0  # its files that the user keeps on this computer only
    others: int = 0
    reasons: set[Message] = set()
    newest: list[tuple[File, str]] = []  # the session's newest files, each with its parent folder
    problems: list[Message] = []


def _changed_since(files: list[File], seconds: float) -> list[File]:
    oldest_mtime = min(files)[0]
    if oldest_mtime >= seconds:
        return files
    return [file for file in files if max(file[:2]) >= seconds]  # mtime or ctime


def _not_kept(files: list[File], parent: str, folder: Path, decisions: Decisions) -> list[File]:
    folder_kept_until = decisions.kept_until(canonical(folder))
    at_risk = []
    for file in files:
        mtime, ctime, _, name = file
        kept_until = max(folder_kept_until, decisions.kept_until(fold_case(os.path.join(parent, name))))
        if max(mtime, ctime) * 1000 > kept_until:
            at_risk.append(file)
    return at_risk


def _candidates(scratch: Scratch, view: FolderView, is_one_of_many: bool) -> dict[str, list[File]]:
    """Returns the files that may be the session's. Sorting them by time pays only if many sessions share the scan."""
    if not is_one_of_many:
        return scratch.files
    first, last = view.period
    return scratch.select(first / 1000, last / 1000, view.ownership.paths())


def find_scratch_work(facts: SessionFacts, folder: Path) -> ScratchWork:
    """Counts the files that changed since the session began. `folder` must be a real path."""
    since = facts.since - SLACK_MS
    scratch = disk(facts.dsh).scan(folder, since)  # A scan that older sessions share also holds older files.
    view = FolderView(ownership_of(facts), folder)
    decisions = decisions_of(facts)
    work = ScratchWork(problems=scratch.problems, others=scratch.count_modified_since(since / 1000))
    for parent, files in _candidates(scratch, view, is_one_of_many=facts.is_inline).items():
        session_files: list[File] = []
        for batch, reason in view.owned(fold_case(parent), files):
            if reason:
                work.reasons.add(reason)
                session_files += _changed_since(batch, since / 1000)
        session_files.sort()
        work.others -= len(session_files) - bisect_left(session_files, (since / 1000,))
        at_risk = _not_kept(session_files, parent, folder, decisions) if decisions.kept else session_files
        work.total += len(at_risk)
        work.kept += len(session_files) - len(at_risk)
        newest_here = [(file, parent) for file in at_risk[-NEWEST:]]
        work.newest = heapq.nlargest(NEWEST, work.newest + newest_here)
    return work

"""Reports the scratch files that the session wrote."""

import heapq
import math
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check, guarded
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features.attribution import (
    SCRIPT_SUFFIXES,
    SKIPPED_FOLDERS,
    SLACK_MS,
    File,
    FolderView,
    disk,
    ownership_of,
    scratch_folders,
)
from tray_app.features.work.repository_rules import LISTED, because
from tray_app.model.details import ScratchDetails, ScratchFile
from tray_app.model.findings import Finding, Group, Kind, NextStep, unchecked
from tray_app.model.pages import OpenPath
from tray_app.model.shell import show_file
from tray_app.model.text import Message, msg, plural, verbatim
from tray_app.model.views import Listed
from tray_app.system.files import fold_case

SCRATCH = Kind(
    "scratch",
    Group.MUST,
    plural("{dir} has {n} scratch file from this session", "{dir} has {n} scratch files from this session"),
)
OTHERS = Kind(
    "scratch-others",
    Group.FINE,
    plural(
        "{dir}: {n} new file, left by someone else, not counted",
        "{dir}: {n} new files, left by someone else, not counted",
    ),
)
CLEAN = Kind("scratch-clean", Group.FINE, msg("{dir} has no new files"))
NO_FOLDER = Kind("no-scratch", Group.SKIPPED, msg("There is no scratch folder at {dir}"))
UNCHECKED = unchecked("scratch", msg("Scratch files"))


def _line(path: str, folder: Path) -> Message:
    name = os.path.relpath(path, folder)
    return msg("{name} (script)", name=name) if name.lower().endswith(SCRIPT_SUFFIXES) else verbatim(name)


class _Tally(Struct):
    """The new files of one scratch folder, counted by whose they are."""

    total: int = 0  # the session's files
    others: int = 0
    reasons: set[Message] = set()
    newest: list[tuple[File, str]] = []  # the session's newest files, each with its parent folder


def _count_files(files_by_folder: dict[str, list[File]], view: FolderView, since_seconds: float) -> _Tally:
    """Counts the files that changed since that time. A scan that older sessions share also holds older files."""
    tally = _Tally()
    for parent, files in files_by_folder.items():
        session_files: list[File] = []
        for batch, reason in view.owned(fold_case(parent), files):
            if not reason:
                tally.others += sum(mtime >= since_seconds for mtime, _, _, _ in batch)
                continue
            tally.reasons.add(reason)
            oldest_mtime = min(batch)[0]
            if oldest_mtime >= since_seconds:
                session_files += batch
            else:
                session_files += [file for file in batch if max(file[:2]) >= since_seconds]  # mtime or ctime
        tally.total += len(session_files)
        newest_here = [(file, parent) for file in sorted(session_files)[-LISTED:]]
        tally.newest = heapq.nlargest(LISTED, tally.newest + newest_here)
    return tally


def _check_folder(facts: SessionFacts, folder: Path, real: Path, judged: list[ScratchDetails]) -> Iterator[Finding]:
    """Yields the findings for one scratch folder, whose real path is `real`, and adds its details to `judged`."""
    since = facts.since - SLACK_MS
    scratch = disk(facts.dsh).scan(real, since)
    tally = _count_files(scratch.files, FolderView(ownership_of(facts), real), since / 1000)
    listed = []
    for (mtime, _, size, name), parent in tally.newest:
        path = os.path.join(folder, os.path.relpath(os.path.join(parent, name), real))
        listed.append(ScratchFile(path=path, mtime=mtime * 1000, size=size))
    judged.append(ScratchDetails(dir=folder, files=listed, total=tally.total, other_total=tally.others))
    if tally.total:
        details = [_line(file.path, folder) for file in listed]
        if tally.total > LISTED:
            details.append(msg("… and {count} more", count=tally.total - LISTED))
        details += because(sorted(tally.reasons, key=str))
        step = NextStep(show_file(folder), OpenPath(folder))
        yield SCRATCH.found(folder, step, n=tally.total, details=details, dir=folder)
    if tally.others:
        yield OTHERS.found(folder, n=tally.others, dir=folder)
    if scratch.problems:
        yield UNCHECKED.failed(scratch.problems[0], folder)
    elif not tally.total and not tally.others:
        yield CLEAN.found(folder, dir=folder)


@fact(math.inf)  # Each folder has its own time limit.
def scratch_findings(facts: SessionFacts) -> Listed[ScratchDetails]:
    """Returns the findings and the details for every scratch folder."""
    findings = list[Finding]()
    judged = list[ScratchDetails]()
    for folder, real in scratch_folders(facts).items():
        if real is None:
            findings.append(NO_FOLDER.found(folder, dir=folder))
        else:
            findings += guarded(UNCHECKED, _check_folder(facts, folder, real, judged), folder)
    return Listed(tuple(findings), judged)


def _explain(facts: SessionFacts) -> Message:
    return msg(
        "Scratch files: {dirs} (--temp), without the folders {skipped}.",
        dirs=attempt(lambda: tuple(scratch_folders(facts)), ()),
        skipped=("_*", *SKIPPED_FOLDERS),
    )


SCRATCH_CHECK = Check[SessionFacts](UNCHECKED, lambda facts: iter(scratch_findings(facts).findings), _explain)

"""Scratch files that the session wrote."""

import heapq
import math
import os
from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check, guarded
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features.attribution import (
    SCRIPTS,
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
    return msg("{name} (script)", name=name) if name.lower().endswith(SCRIPTS) else verbatim(name)


def _check_folder(facts: SessionFacts, folder: Path, real: Path, judged: list[ScratchDetails]) -> Iterator[Finding]:
    since = facts.since - SLACK_MS
    scratch = disk(facts.dsh).scan(real, since)
    view = FolderView(ownership_of(facts), real)
    newest: list[tuple[File, str]] = []
    reasons = set[Message]()
    seconds = since / 1000
    total = others = 0
    for parent, files in scratch.files.items():
        own: list[File] = []
        for run, reason in view.owned(fold_case(parent), files):
            if reason:
                reasons.add(reason)
                # The scan may reach further back, when it serves older sessions too.
                own += run if min(run)[0] >= seconds else [file for file in run if max(file[:2]) >= seconds]
            else:
                others += sum(file[0] >= seconds for file in run)
        total += len(own)
        newest = heapq.nlargest(LISTED, [*newest, *((file, parent) for file in sorted(own)[-LISTED:])])
    listed = [
        (os.path.join(folder, os.path.relpath(os.path.join(parent, file[3]), real)), file) for file, parent in newest
    ]
    judged.append(ScratchDetails(folder, [ScratchFile(path, f[0] * 1000, f[2]) for path, f in listed], total, others))
    if total:
        more = [msg("… and {count} more", count=total - LISTED)] if total > LISTED else []
        details = (*(_line(path, folder) for path, _ in listed), *more, *because(sorted(reasons, key=str)))
        yield SCRATCH.found(folder, NextStep(show_file(folder), OpenPath(folder)), n=total, details=details, dir=folder)
    if others:
        yield OTHERS.found(folder, n=others, dir=folder)
    if scratch.problems:
        yield UNCHECKED.failed(scratch.problems[0], folder)
    elif not total and not others:
        yield CLEAN.found(folder, dir=folder)


@fact(math.inf)  # each folder has its own limit
def judged_scratch(facts: SessionFacts) -> Listed[ScratchDetails]:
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


SCRATCH_CHECK = Check[SessionFacts](UNCHECKED, lambda facts: iter(judged_scratch(facts).findings), _explain)

"""Reports the scratch files that the session wrote."""

import math
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check, guarded
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features.attribution import (
    SCRIPT_SUFFIXES,
    SKIPPED_FOLDERS,
    find_scratch_work,
    scratch_folders,
)
from tray_app.features.saving import keep_places
from tray_app.features.work.saved_rules import KEPT
from tray_app.features.work.wording import LISTED, because
from tray_app.model.details import ScratchDetails, ScratchFile
from tray_app.model.findings import Finding, Group, Kind, NextStep, unchecked
from tray_app.model.pages import OpenPath
from tray_app.model.paths import for_system_call
from tray_app.model.shell import show_file
from tray_app.model.text import Message, msg, plural, verbatim
from tray_app.model.views import Listed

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


def _check_folder(facts: SessionFacts, folder: Path, real: Path, judged: list[ScratchDetails]) -> Iterator[Finding]:
    """Yields the findings for one scratch folder, whose real path is `real`, and adds its details to `judged`."""
    work = find_scratch_work(facts, real)
    listed = []
    for path, times in work.newest.items():
        size = attempt(partial(os.path.getsize, for_system_call(path)), 0)
        shown = os.path.join(folder, os.path.relpath(path, real))
        listed.append(ScratchFile(path=shown, mtime=times.modified_at, size=size))
    judged.append(ScratchDetails(dir=folder, files=listed, total=work.total, other_total=work.others))
    if work.total:
        details = [_line(file.path, folder) for file in listed]
        if work.total > LISTED:
            details.append(msg("… and {count} more", count=work.total - LISTED))
        details += because(sorted(work.reasons, key=str))
        step = NextStep(show_file(folder), OpenPath(folder))
        if facts.readable_session and not facts.options.hours:
            command = ("closeout", "save", "--session", facts.session.id, "--keep-local", str(folder))
            step = NextStep(command, keep_places(facts, real))
        yield SCRATCH.found(folder, step, n=work.total, details=details, dir=folder)
    if work.kept:
        yield KEPT.found(folder, NextStep(show_file(folder), OpenPath(folder)), n=work.kept, dir=folder)
    if work.others:
        yield OTHERS.found(folder, n=work.others, dir=folder)
    if work.problems:
        yield UNCHECKED.failed(work.problems[0], folder)
    elif not (work.total or work.kept or work.others):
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

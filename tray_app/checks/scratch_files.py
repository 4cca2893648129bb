"""Scratch files that the session wrote."""

import heapq
import os
from collections.abc import Iterator
from pathlib import Path

from tray_app.checks.ownership import SLACK_MS
from tray_app.checks.repositories import LISTED, because
from tray_app.checks.session_facts import SessionFacts
from tray_app.checks.sources import guarded, not_checked
from tray_app.report import Action, Finding, Group, Step
from tray_app.system.files import fold_case
from tray_app.system.shell import show_file
from tray_app.text import Message, msg, plural, verbatim
from tray_app.workspace.scratch import SCRIPTS, File


def _line(path: str, folder: Path) -> Message:
    name = os.path.relpath(path, folder)
    return msg("{name} (script)", name=name) if name.lower().endswith(SCRIPTS) else verbatim(name)


def _check_folder(facts: SessionFacts, folder: Path, real: Path) -> Iterator[Finding]:
    since = facts.since - SLACK_MS
    scratch = facts.disk.scratch(real, since).result()
    view, subject = facts.ownership.view(real), str(folder)
    newest: list[tuple[File, str]] = []
    reasons, seconds = set[Message](), since / 1000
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
    files_json = [{"path": path, "mtime": file[0] * 1000, "size": file[2]} for path, file in listed]
    facts.temp_json.append({"dir": subject, "files": files_json, "total": total, "otherTotal": others})
    if total:
        text = plural(
            "{dir} has {n} scratch file from this session",
            "{dir} has {n} scratch files from this session",
            total,
            dir=folder,
        )
        more = [msg("… and {count} more", count=total - LISTED)] if total > LISTED else []
        details = (*(_line(path, folder) for path, _ in listed), *more, *because(sorted(reasons, key=str)))
        yield Finding(
            "scratch", Group.MUST, text, Step(show_file(folder), Action.OPEN, folder), subject=subject, details=details
        )
    if others:
        text = plural(
            "{dir}: {n} new file, left by someone else, not counted",
            "{dir}: {n} new files, left by someone else, not counted",
            others,
            dir=folder,
        )
        yield Finding("scratch-others", Group.FINE, text, subject=subject)
    if scratch.problems:
        yield not_checked("scratch", msg("Part of {dir}", dir=folder), scratch.problems[0], subject)
    elif not total and not others:
        yield Finding("scratch-clean", Group.FINE, msg("{dir} has no new files", dir=folder), subject=subject)


def check(facts: SessionFacts) -> Iterator[Finding]:
    for folder, real in facts.scratch_folders.items():
        if real is None:
            text = msg("There is no scratch folder at {dir}", dir=folder)
            yield Finding("no-scratch", Group.SKIPPED, text, subject=str(folder))
        else:
            yield from guarded("scratch", verbatim(folder), _check_folder(facts, folder, real), str(folder))

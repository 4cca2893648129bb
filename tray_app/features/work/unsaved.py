"""Lists each session's unsaved work, for the check before quitting.

Quitting does not lose this work, so it does not affect the verdict of that check.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import judge_in_bulk
from tray_app.dsh.sessions import Session
from tray_app.features.attribution import Attribution, attribute_work, disk
from tray_app.features.saving import SaveWork
from tray_app.model.details import UnsavedDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Unchecked, check_step
from tray_app.model.options import SessionOptions
from tray_app.model.text import msg, plural
from tray_app.model.views import Listed
from tray_app.system.files import within

UNSAVED = Kind("unsaved-work", Group.GLANCE, msg("{session} · {workspace}: {what}"), topic=Topic.UNSAVED)
UNSAVED_UNCHECKED = Unchecked("unsaved-unchecked", Group.SKIPPED, msg("Unsaved work of {session}"), topic=Topic.UNSAVED)


def _options_for(session: Session, dsh: DshFacts) -> SessionOptions:
    return SessionOptions(Path(dsh.moved.new_place(session.header.cwd or "")), session.log.id)


def _unsaved(session: Session, attribution: Attribution, dsh: DshFacts) -> tuple[Finding, UnsavedDetails] | None:
    """Returns the finding and the details for a session's unsaved work, or None if it has none."""
    options = _options_for(session, dsh)
    cwd = options.cwd
    files: list[str] = []
    commit_ids: dict[str, None] = {}
    for work in attribution.session_works:
        files += [str(work.unpushed_work.repository.dir / change.path) for change in work.changes]
        commit_ids |= dict.fromkeys(commit.id for commit in work.commits)
    if not (files or commit_ids):
        return None
    counts = (
        plural("{n} file", "{n} files", len(files)),
        plural("{n} commit", "{n} commits", len(commit_ids)),
        plural(
            "{n} change in doubt", "{n} changes in doubt", sum(len(work.doubted) for work in attribution.session_works)
        ),
    )
    what = tuple(count for count in counts if count.count)
    saving = SaveWork(dsh, options)
    finding = UNSAVED.found(
        session.id,
        NextStep(("closeout", "save", "--session", session.id, "--push"), saving),
        owner=session.id,
        label=session.name,
        note=msg("{workspace} · {note}", workspace=cwd.name, note=what),
        session=session.name,
        workspace=cwd.name,
        what=what,
    )
    real_cwd = os.path.realpath(cwd)
    names = [os.path.relpath(file, real_cwd) if within(file, real_cwd) else file for file in files]
    return finding, UnsavedDetails(
        session=session.id, title=session.summary.title, cwd=cwd, files=names, commits=list(commit_ids)
    )


def unsaved_work(sessions: Sequence[Session], dsh: DshFacts) -> Listed[UnsavedDetails]:
    findings = []
    items = []
    for session in sessions:
        attribution = judge_in_bulk(attribute_work, _options_for(session, dsh), dsh)
        unsaved = _unsaved(session, attribution, dsh)
        if unsaved:
            finding, details = unsaved
            findings.append(finding)
            items.append(details)
        causes = [cause for _, cause in attribution.unchecked()]
        if causes:
            findings.append(
                UNSAVED_UNCHECKED.failed(causes[0], session.id, check_step(session.id), session=session.name)
            )
    disk(dsh).activities.release()
    return Listed(tuple(findings), items)

"""Lists the workspaces that have something new since their last save, for the check before quitting.

Quitting does not lose this work, so it does not affect the verdict of that check.
"""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import judge_in_bulk
from tray_app.dsh.sessions import Session
from tray_app.engine.jobs import in_parallel
from tray_app.features import saving, setup
from tray_app.features.attribution import DISK_LIMIT, attribute_work, disk
from tray_app.model.details import UnsavedDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Unchecked
from tray_app.model.options import SessionOptions
from tray_app.model.text import msg, plural, verbatim
from tray_app.model.views import session_titles
from tray_app.system import error_log
from tray_app.system.files import within

UNSAVED = Kind(
    "unsaved-work",
    Group.GLANCE,
    plural("{workspace}: {n} file is not saved", "{workspace}: {n} files are not saved"),
    topic=Topic.UNSAVED,
)
UNSAVED_UNCHECKED = Unchecked("unsaved-unchecked", Group.SKIPPED, msg("Unsaved work"), topic=Topic.UNSAVED)
WORKSPACE_GONE = Unchecked("unsaved-workspace-gone", Group.SKIPPED, msg("Unsaved work"), topic=Topic.UNSAVED)


def options_for(session: Session, dsh: DshFacts) -> SessionOptions:
    return SessionOptions(Path(dsh.moved.new_place(session.header.cwd or "")), session.log.id)


def _findings(workspace: saving.Workspace, dsh: DshFacts) -> list[Finding]:
    folder = workspace.folder
    contents = saving.read_contents(workspace, dsh)
    problems = (msg("{what}: {cause}", what=folder, cause=cause) for cause in contents.problems[:1])
    findings = [UNSAVED_UNCHECKED.failed(cause, folder) for cause in problems]
    if contents.new:
        save = saving.SaveFolder(dsh, workspace)
        sessions = save.sessions(contents)
        count = plural("{n} file", "{n} files", len(contents.new))
        titles = session_titles([session.title for session in sessions])
        never_saved = (*dsh.settings.unsaved_folders, str(folder))
        session_option = ("--session", sessions[0].id) if sessions else ()
        unsaved = UNSAVED.found(
            folder,
            NextStep(("closeout", "save", *session_option, "--repo", str(folder)), save),
            n=len(contents.new),
            label=verbatim(folder.name),
            note=msg("{workspace} · {note}", workspace=count, note=titles) if titles else count,
            more=[setup.ChangeSettings(msg("Never save this folder"), {"unsaved_folders": never_saved})],
            workspace=folder,
        )
        findings.insert(0, unsaved)
    return findings


def unsaved_findings(workspaces: saving.Workspaces, dsh: DshFacts) -> Iterator[Finding]:
    yield from UNSAVED_UNCHECKED.each(workspaces.problems)
    for folder, session in workspaces.gone.items():
        step = NextStep(("closeout", "sessions", "moved", session, "DIR"))
        yield WORKSPACE_GONE.failed(saving.is_gone(folder), folder, step)
    found = list(workspaces.found.values())
    jobs = in_parallel("unsaved", [partial(_findings, workspace, dsh) for workspace in found], DISK_LIMIT)
    for workspace, job in zip(found, jobs, strict=True):
        try:
            yield from job.result()
        except Exception as error:
            cause = msg("{what}: {cause}", what=workspace.folder, cause=error_log.explain(error, "unsaved"))
            yield UNSAVED_UNCHECKED.failed(cause, workspace.folder)


def _details(session: Session, dsh: DshFacts) -> UnsavedDetails:
    options = options_for(session, dsh)
    works = judge_in_bulk(attribute_work, options, dsh).session_works
    files = [str(work.status.dir / path) for work in works for path in work.unsaved_files]
    real_cwd = os.path.realpath(options.cwd) if files else ""  # Without files, it may be on a mount that hangs.
    return UnsavedDetails(
        session=session.id,
        title=session.summary.title,
        cwd=options.cwd,
        files=[os.path.relpath(file, real_cwd) if within(file, real_cwd) else file for file in files],
        commits=list({commit.id: None for work in works for commit in work.commits}),
    )


def unsaved_by_session(sessions: Sequence[Session], dsh: DshFacts) -> list[UnsavedDetails]:
    """Returns each session's files that are neither saved nor pushed, and its commits that are not pushed."""
    details = [_details(session, dsh) for session in sessions]
    disk(dsh).activities.release()
    return [entry for entry in details if entry.files or entry.commits]

"""Lists each session's unsaved work, for the check before quitting.

Quitting does not lose this work, so it does not affect the verdict of that check.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import judge_in_bulk
from tray_app.dsh.sessions import Session
from tray_app.features.attribution import attribute_work, disk, has_lost_command
from tray_app.features.saving import SaveWork
from tray_app.features.work.saved_rules import is_saved_locally
from tray_app.model.details import UnsavedDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Unchecked, check_step
from tray_app.model.options import SessionOptions
from tray_app.model.text import Message, msg, plural
from tray_app.model.views import Listed
from tray_app.system.files import within

UNSAVED = Kind("unsaved-work", Group.GLANCE, msg("{session} · {workspace}: {what}"), topic=Topic.UNSAVED)
UNSAVED_UNCHECKED = Unchecked("unsaved-unchecked", Group.SKIPPED, msg("Unsaved work of {session}"), topic=Topic.UNSAVED)


class UnsavedSummary(Struct, frozen=True):
    """What is left of a session's check once its unsaved work has been counted."""

    files: list[str]
    commit_ids: list[str]
    doubted: int
    is_saved_locally: bool  # All of it is in a save, which is not pushed.
    cause: Message | None  # why some of its work could not be read
    repositories: list[Path]  # all that were looked at


def options_for(session: Session, dsh: DshFacts) -> SessionOptions:
    return SessionOptions(Path(dsh.moved.new_place(session.header.cwd or "")), session.log.id)


def summarise(options: SessionOptions, dsh: DshFacts) -> UnsavedSummary:
    attribution, is_command_lost = judge_in_bulk(
        lambda facts: (attribute_work(facts), has_lost_command(facts)), options, dsh
    )
    files: list[str] = []
    commit_ids: dict[str, None] = {}
    repositories = list(attribution.unreadable)
    for work in attribution.session_works:
        folder = work.unpushed_work.repository.dir
        repositories.append(folder)
        files += [str(folder / change.path) for change in work.changes]
        commit_ids |= dict.fromkeys(commit.id for commit in work.commits)
    doubted = sum(len(work.doubted) for work in attribution.session_works) + is_command_lost
    causes = [cause for _, cause in attribution.unchecked()]
    return UnsavedSummary(
        files=files,
        commit_ids=list(commit_ids),
        doubted=doubted,
        is_saved_locally=not doubted and all(map(is_saved_locally, attribution.session_works)),
        cause=causes[0] if causes else None,
        repositories=repositories,
    )


def summarise_all(sessions: Sequence[Session], dsh: DshFacts) -> list[UnsavedSummary]:
    summaries = [summarise(options_for(session, dsh), dsh) for session in sessions]
    disk(dsh).activities.release()
    return summaries


def _finding(session: Session, summary: UnsavedSummary, dsh: DshFacts) -> Finding:
    options = options_for(session, dsh)
    counts = (
        plural("{n} file", "{n} files", len(summary.files)),
        plural("{n} commit", "{n} commits", len(summary.commit_ids)),
        plural("{n} change that may be its work", "{n} changes that may be its work", summary.doubted),
    )
    what = tuple(count for count in counts if count.count)
    if summary.is_saved_locally:
        what = (msg("saved, not pushed"),)
    finding = UNSAVED.found(
        session.id,
        NextStep(("closeout", "save", "--session", session.id, "--push"), SaveWork(dsh, options)),
        owner=session.id,
        label=session.name,
        note=msg("{workspace} · {note}", workspace=options.cwd.name, note=what),
        session=session.name,
        workspace=options.cwd.name,
        what=what,
    )
    return replace(finding, is_saved_locally=summary.is_saved_locally)


def _details(session: Session, summary: UnsavedSummary, dsh: DshFacts) -> UnsavedDetails:
    cwd = options_for(session, dsh).cwd
    real_cwd = os.path.realpath(cwd)
    names = [os.path.relpath(file, real_cwd) if within(file, real_cwd) else file for file in summary.files]
    return UnsavedDetails(
        session=session.id, title=session.summary.title, cwd=cwd, files=names, commits=summary.commit_ids
    )


def unsaved_work(
    sessions: Sequence[Session], summaries: Sequence[UnsavedSummary], dsh: DshFacts
) -> Listed[UnsavedDetails]:
    findings = []
    items = []
    for session, summary in zip(sessions, summaries, strict=True):
        if summary.files or summary.commit_ids or summary.doubted:
            findings.append(_finding(session, summary, dsh))
        if summary.files or summary.commit_ids:
            items.append(_details(session, summary, dsh))
        if summary.cause:
            step = check_step(session.id)
            findings.append(UNSAVED_UNCHECKED.failed(summary.cause, session.id, step, session=session.name))
    return Listed(tuple(findings), items)

"""Unsaved work by session, for the check before quit. A quit does not lose it, so it is no part of that verdict."""

import os
from collections.abc import Sequence
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import one_of_many
from tray_app.dsh.sessions import Session
from tray_app.features.work.facts import disk
from tray_app.features.work.repository_rules import judged_repositories, save_work
from tray_app.model.details import UnsavedDetails
from tray_app.model.findings import Group, Kind, Step, Topic, Unchecked, Weight, check_step
from tray_app.model.options import SessionOptions
from tray_app.model.text import msg, plural
from tray_app.model.views import Listed
from tray_app.system.files import within

UNSAVED = Kind("unsaved-work", Group.GLANCE, msg("{session} · {workspace}: {what}"), topic=Topic.UNSAVED)
UNCHECKED = Unchecked("unsaved-unchecked", Group.SKIPPED, msg("Unsaved work of {session}"), topic=Topic.UNSAVED)


def unsaved_work(sessions: Sequence[Session], dsh: DshFacts) -> Listed[UnsavedDetails]:
    findings, items = [], []
    for session in sessions:
        cwd = Path(session.header.cwd or "")
        judged = one_of_many(judged_repositories, options := SessionOptions(cwd, session.log.id), dsh)
        files = [str(s.holdings.repository.dir / change.path) for s in judged.stakes for change in s.changes]
        commits = list(dict.fromkeys(commit.id for stake in judged.stakes for commit in stake.commits))
        doubted = sum(len(stake.doubted) for stake in judged.stakes)
        counts = (
            plural("{n} file", "{n} files", len(files)),
            plural("{n} commit", "{n} commits", len(commits)),
            plural("{n} change in doubt", "{n} changes in doubt", doubted),
        )
        if files or commits:
            what = tuple(count for count in counts if count.count)
            findings.append(
                UNSAVED.found(
                    session.id,
                    Step(("closeout", "save", "--session", session.id, "--push"), save_work(dsh, options)),
                    owner=session.id,
                    label=session.name,
                    note=msg("{workspace} · {note}", workspace=cwd.name, note=what),
                    session=session.name,
                    workspace=cwd.name,
                    what=what,
                )
            )
            real = os.path.realpath(cwd)
            names = [os.path.relpath(file, real) if within(file, real) else file for file in files]
            items.append(UnsavedDetails(session.id, session.summary.title, cwd, names, commits))
        if fault := next((found for found in judged.findings if found.weight is Weight.FAULT), None):
            findings.append(UNCHECKED.failed(fault.text, session.id, check_step(session.id), session=session.name))
    disk(dsh).activities.release()
    return Listed(tuple(findings), items)

"""Keeps the unsaved work of sessions current for the tray, and judges again only what has changed.

The judging is done in a helper process, because it reads whole files and would stay in the tray's memory.
"""

import functools
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.dsh.sessions import Session
from tray_app.engine.helper import Helper, HelperFailed
from tray_app.engine.jobs import Job, attempt
from tray_app.features import recording
from tray_app.features.attribution import DISK_LIMIT
from tray_app.features.work.unsaved import UnsavedSummary, options_for, summarise, summarise_all
from tray_app.git.discovery import repository_around
from tray_app.git.fingerprint import file_stamp, fingerprint
from tray_app.model.options import SessionOptions

_RETRY_AFTER = 60  # seconds
Fingerprints = Callable[[Path], int | None]


class _Inputs(Struct, frozen=True):
    """The state of all that a session's summary was worked out from, taken before that work began."""

    session: tuple[object, ...]
    repositories: dict[Path, int | None]


def _fingerprint_or_none(folder: Path) -> int | None:
    return attempt(Job("repository", lambda: fingerprint(folder), DISK_LIMIT).result, None)


def _main_repository(session: Session, dsh: DshFacts) -> list[Path]:
    cwd = options_for(session, dsh).cwd
    folder = attempt(Job("workspace", lambda: repository_around(Path(os.path.realpath(cwd))), DISK_LIMIT).result, None)
    return [folder] if folder else []


def _inputs(session: Session, folders: Iterable[Path], fingerprints: Fingerprints, dsh: DshFacts) -> _Inputs:
    options = options_for(session, dsh)
    home = SessionFacts(options, dsh).home
    log = session.log
    files = (recording.record_path(home, log.id), recording.decisions_path(home, log.id))
    state = (options, log.size, log.written_at, *map(file_stamp, files))
    return _Inputs(state, {folder: fingerprints(folder) for folder in folders})


def _summarise_in_helper(all_options: list[SessionOptions]) -> list[UnsavedSummary]:
    dsh = DshFacts()
    return [summarise(options, dsh) for options in all_options]


def _judge(sessions: Sequence[Session], dsh: DshFacts) -> list[UnsavedSummary]:
    try:
        with Helper() as helper:
            return helper.call(_summarise_in_helper, [options_for(session, dsh) for session in sessions])
    except HelperFailed:
        return summarise_all(sessions, dsh)


class UnsavedCache:
    def __init__(self) -> None:
        self._summaries: dict[str, UnsavedSummary] = {}  # Both are keyed by the path of the session's log.
        self._inputs: dict[str, _Inputs] = {}
        self._retry_at = 0.0

    def _due_for_retry(self, sessions: list[Session]) -> list[Session]:
        """Returns the sessions that could not be read, but not too often, since the cause may last."""
        if time.monotonic() < self._retry_at:
            return []
        self._retry_at = time.monotonic() + _RETRY_AFTER
        return [session for session in sessions if self._summaries[session.log.path].cause]

    def summaries(self, sessions: Sequence[Session], dsh: DshFacts) -> list[UnsavedSummary]:
        fingerprints = functools.cache(_fingerprint_or_none)
        inputs = {}
        for session in sessions:
            known = self._summaries.get(session.log.path)
            folders = known.repositories if known else _main_repository(session, dsh)
            inputs[session.log.path] = _inputs(session, folders, fingerprints, dsh)
        stale = [session for session in sessions if inputs[session.log.path] != self._inputs.get(session.log.path)]
        stale += self._due_for_retry([session for session in sessions if session not in stale])
        if stale:
            self._summaries |= zip((session.log.path for session in stale), _judge(stale, dsh), strict=True)
        self._inputs = inputs
        self._summaries = {path: self._summaries[path] for path in inputs}
        return [self._summaries[session.log.path] for session in sessions]

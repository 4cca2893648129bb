"""What Closeout remembers of a profile: how rehearsals went, and the states that it can go back to."""

import contextlib
import os
import zlib
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.engine import stored
from tray_app.model.problems import Problem, Unreadable, cause_of
from tray_app.model.text import Message
from tray_app.system import folders
from tray_app.system.files import canonical, entries

UP_FOR = 10.0  # seconds after which a host counts as having started
_REHEARSALS_KEPT = 30


Stage = Literal["start", "hang", "page", "session", "turn", "history", "earlier", "tools", "plugin", "preset"]
Gap = Literal[
    "no-browser", "no-answer", "no-session", "no-turn", "no-history", "no-earlier", "stock-page", "stock-session"
]


class Failure(Struct, frozen=True):
    """One thing that went wrong in a rehearsal."""

    outcome: StartOutcome
    stage: Stage
    plugin: str | None = None  # the plugin to blame
    said: str = ""  # its error output, with secrets masked
    preset: str | None = None


class Rehearsal(Struct, frozen=True):
    """The result of a test start of DSH."""

    at: float
    failures: tuple[Failure, ...] = ()  # the worst first
    gaps: tuple[Gap, ...] = ()  # what was not checked, and why
    presets: tuple[str, ...] | None = None  # those that DSH had, and that work
    surroundings: str = ""  # the state of the home's other files; empty if an earlier Closeout stored this
    providers: tuple[str, ...] | None = None  # of models

    @property
    def outcome(self) -> StartOutcome:
        return max((failure.outcome for failure in self.failures), default=StartOutcome.BOOTS)

    @property
    def culprits(self) -> list[str]:
        return list(dict.fromkeys(failure.plugin for failure in self.failures if failure.plugin))


def _start_anew(_: stored.Content) -> stored.Content:
    """Migrates the file from version 1, whose names for a state cannot be converted. Each state is tested again."""
    return {}


def _with_failure_list(earlier: stored.Content) -> stored.Content:
    outcomes = (StartOutcome.BOOTS, StartOutcome.DEGRADED, StartOutcome.NO_TOOLS, StartOutcome.FAILS)
    number = msgspec.convert(earlier.get("outcome"), Literal[0, 1, 2, 3])
    stage = "hang" if earlier.get("hung") else ("", "plugin", "tools", "start")[number]
    failure = {
        "outcome": outcomes[number],
        "stage": stage,
        "plugin": earlier.get("culprit"),
        "said": earlier.get("said", ""),
    }
    return earlier | {"failures": [failure] if number else [], "gaps": ["no-answer"]}


def _list_failures(content: stored.Content) -> stored.Content:
    """Migrates the file from version 2, which had at most one failure for each rehearsal, and checked no page."""
    earlier = msgspec.convert(content.get("by_state", {}), dict[str, stored.Content])
    return {"by_state": {state: _with_failure_list(rehearsal) for state, rehearsal in earlier.items()}}


def _note_missing_turns(content: stored.Content) -> stored.Content:
    """Migrates the file from version 3, whose rehearsals played no turn."""
    by_state = msgspec.convert(content.get("by_state", {}), dict[str, stored.Content])
    for rehearsal in by_state.values():
        rehearsal["gaps"] = [*msgspec.convert(rehearsal.get("gaps", ()), list[str]), "no-turn"]
    return {"by_state": by_state, "failed_at": content.get("failed_at", {})}


class Rehearsals(stored.Document, kw_only=True):
    """The latest rehearsals, by the state of the profile that each one started."""

    file = stored.OwnFile.REHEARSALS
    migrations = (_start_anew, _list_failures, _note_missing_turns)
    version: int = 4
    by_state: dict[str, Rehearsal] = {}
    # When a rehearsal last failed for a cause that the files did not show, by profile. One that passes removes it.
    failed_at: dict[str, float] = {}

    def of(self, examination: Examination) -> Rehearsal | None:
        """Returns the rehearsal of exactly this state, unless the home's other files have changed since."""
        rehearsal = self.by_state.get(examination.fingerprint)
        return rehearsal if rehearsal and rehearsal.surroundings in ("", examination.surroundings.state) else None


def remember_rehearsal(examination: Examination, rehearsal: Rehearsal) -> None:
    profile = canonical(examination.target.dir)
    with contextlib.suppress(OSError, Problem), Rehearsals.changing() as known:
        earlier = [(state, result) for state, result in known.by_state.items() if state != examination.fingerprint]
        known.by_state = dict([*earlier[-_REHEARSALS_KEPT:], (examination.fingerprint, rehearsal)])
        if examination.target.is_other_release:
            return
        if rehearsal.outcome >= StartOutcome.NO_TOOLS > examination.outcome:
            known.failed_at[profile] = rehearsal.at
        else:
            known.failed_at.pop(profile, None)


class ProfileSnapshot(stored.Versioned, frozen=True):
    """A saved state of a profile's files. The content of a file that did not exist is None."""

    id: str
    taken_at: float
    reason: Literal["started", "rehearsed", "undo"]  # "undo": the state just before Closeout changed it
    files: dict[str, bytes | None]
    was_broken: bool = False


class RestoreJournal(stored.Versioned, frozen=True):
    """The journal of a restore that is in progress.

    It is written before the first file and deleted after the last, so that a killed restore can be finished or undone.
    """

    before: dict[str, bytes | None]
    after: dict[str, bytes | None]
    is_undo: bool = False


def folder_of(target: StartTarget) -> Path:
    return folders.data() / "snapshots" / f"{target.dir.name}-{zlib.crc32(os.fsencode(canonical(target.dir))):08x}"


def journal_of(target: StartTarget) -> Path:
    return folder_of(target) / "restoring"


def snapshots(target: StartTarget, problems: list[Message] | None = None) -> list[ProfileSnapshot]:
    """Returns the profile's saved states, newest first. Those that cannot be read are noted in `problems`."""
    loaded = []
    for entry in entries(folder_of(target)):
        if not entry.name.endswith(".json"):
            continue
        try:
            snapshot = stored.load(Path(entry.path), ProfileSnapshot)
        except (Unreadable, OSError) as error:
            if problems is not None:
                problems.append(cause_of(error))
            continue
        if snapshot:
            loaded.append(snapshot)
    return sorted(loaded, key=lambda snapshot: -int(snapshot.id))

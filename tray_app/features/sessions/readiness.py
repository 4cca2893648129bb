"""Tells whether DSH can run another turn in a session: its log must be sound, and all that it needs must be there."""

import os
import stat
from pathlib import Path

from msgspec import Struct

from tray_app.dsh import pictures, reopening
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.examination import Presets
from tray_app.dsh.reopening import dsh_for_log
from tray_app.dsh.sessions import Session
from tray_app.dsh.soundness import Flaw
from tray_app.engine.facts import fact
from tray_app.engine.jobs import Job, attempt
from tray_app.features import startup
from tray_app.model.text import Message, msg, plural, shortened


class Readiness(Struct, frozen=True):
    """What keeps a session's next turn from running."""

    flaws: list[Flaw]
    flaw_causes: tuple[Message, ...]
    missing_preset: str | None
    lost_pictures: frozenset[pictures.Picture]
    is_in_doubt: bool  # There is something of which Closeout cannot tell whether DSH accepts it.

    @property
    def causes(self) -> tuple[Message, ...]:
        causes = list(self.flaw_causes)
        if self.missing_preset:
            causes.append(msg("its preset {name} no longer exists", name=shortened(self.missing_preset)))
        if self.lost_pictures:
            count = len(self.lost_pictures)
            causes.append(plural("{n} picture is missing or damaged", "{n} pictures are missing or damaged", count))
        return tuple(causes)


def offered_presets(session: Session, dsh: DshFacts) -> list[Presets]:
    """Returns the presets of each profile that DSH would start with in the session's home."""
    return startup.presets_in(session.home, dsh)


def _has_preset(session: Session, dsh: DshFacts) -> bool | None:
    if session.preset is None:
        return True
    answers = [presets.has(session.preset) for presets in attempt(lambda: offered_presets(session, dsh), [])]
    if True in answers:
        return True
    if not answers or None in answers:
        return None
    others = attempt(lambda: startup.presets_of_other_profiles(dsh).values(), None)
    is_gone = others is not None and all(presets.has(session.preset) is False for presets in others)
    return False if is_gone else None


def readiness(session: Session, dsh: DshFacts) -> Readiness:
    summary = session.summary
    _, release = dsh_for_log(summary, dsh)
    has_preset = _has_preset(session, dsh)
    lost = frozenset(picture for picture in summary.sent_pictures if not pictures.is_stored(picture, session.home))
    # A newer release may keep its pictures somewhere else.
    may_have_moved = bool(lost and release and release.is_newer) and not (session.home / "attachments" / "v1").is_dir()
    return Readiness(
        flaws=reopening.flaws(summary, release),
        flaw_causes=reopening.causes(summary, release),
        missing_preset=session.preset if has_preset is False else None,
        lost_pictures=frozenset() if may_have_moved else lost,
        is_in_doubt=has_preset is None or may_have_moved or reopening.is_in_doubt(summary, release),
    )


@fact()
def _folder_checks(_: DshFacts) -> dict[str, Job[bool]]:
    """Holds one check for each workspace, so that a mount that hangs is waited for only once."""
    return {}


def _is_folder(path: str) -> bool:
    """Raises OSError if that cannot be told, as without permission or on a share that is offline."""
    try:
        return stat.S_ISDIR(os.stat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return False


def has_folder(session: Session, dsh: DshFacts) -> bool | None:
    """Whether the folder in which the session began exists. DSH falls back on it, and runs no turn without it."""
    folder = session.header.cwd
    if folder is None:
        return True
    checks = _folder_checks(dsh)
    if folder not in checks:
        checks[folder] = Job("workspace", lambda: _is_folder(folder), limit=2)
    return attempt(checks[folder].result, None)


def missing_folder_cause(session: Session) -> Message:
    return msg("its folder {path} no longer exists", path=Path(session.header.cwd or ""))


def reopens(session: Session, dsh: DshFacts) -> bool | None:
    """Whether a turn can run in this session, or None if Closeout cannot tell."""
    found = attempt(lambda: readiness(session, dsh), None)
    folder_exists = has_folder(session, dsh)
    turns_work = attempt(lambda: startup.turns_work_in(session.home, session.summary.provider, dsh), None)
    if folder_exists is False or turns_work is False or (found and found.causes):
        return False
    # If its model is too small, or its provider is gone, it may still go on with another model.
    needs_other_model = session.is_too_long or (session.has_failed and session.summary.last_error == "NO_ADAPTER")
    is_certain = found and not found.is_in_doubt and folder_exists and turns_work and not needs_other_model
    return True if is_certain else None

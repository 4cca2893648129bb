"""Notices that real turns have been failing since a profile was changed."""

from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartTarget
from tray_app.engine.checks import Check
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features.startup.facts import profiles, rehearsal_of, untested_starts
from tray_app.features.startup.rules import rehearse_step
from tray_app.model.findings import Finding, Group, Kind, Topic, Weight, unchecked
from tray_app.model.text import msg
from tray_app.system.files import canonical

_NO_SESSION_REOPENS = ("history", "earlier")
TURNS_FAIL = Kind(
    "profile-turns-fail",
    Group.GLANCE,
    msg("Turns have failed in {count} sessions since profile {name} was changed"),
    Weight.NEEDS_YOU,
    Topic.STARTUP,
)


def _failed_sessions(dsh: DshFacts, examination: Examination) -> int:
    """Counts them only if there are several, no turn has completed since, and no test start has been run since."""
    rehearsal = rehearsal_of(dsh, examination)
    since = max(examination.changed_at, rehearsal.at if rehearsal and "no-turn" not in rehearsal.gaps else 0)
    home = canonical(examination.target.home)
    recent = [it for it in dsh.sessions.sessions if (it.summary.last_turn_at or 0) > since and not it.header.is_child]
    recent = [session for session in recent if canonical(session.home) == home]
    completed = (it.summary.last_turn_at or 0 for it in recent if it.summary.last_turn_end == "completed")
    worked_at = max(completed, default=0)
    count = sum(it.has_failed_inside_dsh and (it.summary.last_turn_at or 0) > worked_at for it in recent)
    return count if count > 1 else 0


@fact()
def _failing(dsh: DshFacts) -> list[tuple[Examination, int]]:
    counted = ((examination, _failed_sessions(dsh, examination)) for examination in profiles(dsh))
    return [(examination, count) for examination, count in counted if count]


def turns_work_in(home: Path, provider: str | None, dsh: DshFacts) -> bool | None:
    """False if a test start has shown that no session reopens. None if they may reopen, but turns fail.

    A session whose provider is gone can still go on with another model, so that gives None too.
    """
    examined = [it for it in profiles(dsh) if canonical(it.target.home) == canonical(home)]
    rehearsals = [rehearsal_of(dsh, examination) for examination in examined]
    are_broken = [
        bool(it and any(failure.stage in _NO_SESSION_REOPENS for failure in it.failures)) for it in rehearsals
    ]
    if any(are_broken):
        return False if all(are_broken) else None
    if any(failure.stage == "turn" for it in rehearsals if it for failure in it.failures):
        return None
    if provider and any(it and it.providers is not None and provider not in it.providers for it in rehearsals):
        return None
    return None if any(examination in examined for examination, _ in _failing(dsh)) else True


def starts_to_test(dsh: DshFacts) -> list[StartTarget]:
    """Returns the profiles that are untested since their last change, or in which turns are failing."""
    failing = [examination.target for examination, _ in attempt(lambda: _failing(dsh), []) if examination.target.dsh]
    return list(dict.fromkeys([*untested_starts(dsh), *failing]))


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    """The checks of the sessions and of the profile report what cannot be read."""
    attempt(lambda: dsh.sessions, None)  # A first read of many logs may take longer than this check's limit.
    for examination, count in attempt(lambda: _failing(dsh), []):
        target = examination.target
        step = rehearse_step(dsh, target)
        yield TURNS_FAIL.found(target.dir, step, state=examination.fingerprint, count=count, name=target.dir.name)


TURNS_CHECK: Check[DshFacts] = Check(unchecked("failing-turns", msg("Whether turns are failing")), _rule)

"""Trial plugins that wait for keep or discard, and requests that wait for a person."""

from collections.abc import Iterator

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check
from tray_app.engine.jobs import attempt
from tray_app.features.trials.records import on_record
from tray_app.features.trials.recovery import RecoverTrials, interrupted
from tray_app.model.details import TrialDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Weight, unchecked
from tray_app.model.pages import PluginsPage
from tray_app.model.shell import command_line
from tray_app.model.text import msg, verbatim

TRIAL = Kind(
    "trial", Group.GLANCE, msg("{name} {version} is on trial: keep or discard?"), Weight.NEEDS_YOU, Topic.TRIALS
)
REQUEST = Kind(
    "trial-request",
    Group.GLANCE,
    msg("A trial of {spec} was asked for, and needs your consent"),
    Weight.NEEDS_YOU,
    Topic.TRIALS,
)
INTERRUPTED = Kind(
    "trial-interrupted", Group.GLANCE, msg("The last change to a trial was interrupted"), Weight.NEEDS_YOU
)
UNCHECKED = unchecked("trials", msg("Trial plugins"))


def _rule(dsh: DshFacts, session: str | None = None) -> Iterator[Finding]:
    """With a session, only what belongs to it."""
    found = on_record(dsh)
    for trial in (trial for trial in found.trials if session in (None, trial.session)):
        for plugin in trial.plugins:
            keep = msg("To keep it: {command}", command=command_line(("closeout", "plugin", "keep", plugin.name)))
            step = NextStep(("closeout", "plugin", "discard", plugin.name), PluginsPage())
            yield TRIAL.found(
                f"{trial.id}/{plugin.name}",
                step,
                label=verbatim(f"{plugin.name} {plugin.version}"),
                note=msg("plugin on trial: keep or discard?"),
                details=[keep],
                name=plugin.name,
                version=plugin.version,
            )
    for request in (request for request in found.requests if session in (None, request.session)):
        yield REQUEST.found(
            request.id,
            NextStep(("closeout", "plugin", "try", request.spec), PluginsPage()),
            label=verbatim(request.spec),
            note=msg("a trial was asked for, and needs your consent"),
            spec=request.spec,
        )
    if session is None and interrupted(dsh):
        yield INTERRUPTED.found(step=NextStep(("closeout", "settle", INTERRUPTED.id), RecoverTrials(dsh)))
    yield from UNCHECKED.each(found.problems)


def _session_rule(facts: SessionFacts) -> Iterator[Finding]:
    session = facts.readable_session
    if session:
        yield from _rule(facts.dsh, session.id)


APP_CHECK = Check[DshFacts](UNCHECKED, _rule)
SESSION_CHECK = Check(UNCHECKED, _session_rule)


def details(dsh: DshFacts) -> list[TrialDetails]:
    trials = attempt(lambda: on_record(dsh).trials, [])
    return [TrialDetails(p.name, p.version, trial.session, trial.profile) for trial in trials for p in trial.plugins]

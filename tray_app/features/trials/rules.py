"""Reports the plugins on trial, which the user has to keep or discard, and the requests that need consent."""

from collections.abc import Iterator

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check
from tray_app.engine.jobs import attempt
from tray_app.features.trials.records import Plugin, Trial, TrialRequest, on_record
from tray_app.features.trials.recovery import RecoverTrials, interrupted
from tray_app.model.details import TrialDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Weight, unchecked
from tray_app.model.pages import PluginsPage
from tray_app.model.shell import command_line
from tray_app.model.text import msg, verbatim

TRIAL = Kind(
    "trial",
    Group.GLANCE,
    msg("{name} {version} is on trial; try it, then keep or discard it"),
    Weight.NEEDS_YOU,
    Topic.TRIALS,
)
REQUEST = Kind(
    "trial-request",
    Group.GLANCE,
    msg("A trial of {spec} was requested, and needs your consent"),
    Weight.NEEDS_YOU,
    Topic.TRIALS,
)
INTERRUPTED = Kind(
    "trial-interrupted", Group.GLANCE, msg("The last change to a trial was interrupted"), Weight.NEEDS_YOU
)
UNCHECKED = unchecked("trials", msg("Trial plugins"))


def _trial_finding(trial: Trial, plugin: Plugin) -> Finding:
    how_to_keep = msg("To keep it: {command}", command=command_line(("closeout", "plugin", "keep", plugin.name)))
    return TRIAL.found(
        f"{trial.id}/{plugin.name}",
        NextStep(("closeout", "plugin", "discard", plugin.name), PluginsPage()),
        label=verbatim(f"{plugin.name} {plugin.version}"),
        note=msg("plugin on trial; try it, then keep or discard it"),
        details=[how_to_keep],
        name=plugin.name,
        version=plugin.version,
    )


def _request_finding(request: TrialRequest) -> Finding:
    return REQUEST.found(
        request.id,
        NextStep(("closeout", "plugin", "try", request.spec), PluginsPage()),
        label=verbatim(request.spec),
        note=msg("a trial was requested, and needs your consent"),
        spec=request.spec,
    )


def _rule(dsh: DshFacts, session: str | None = None) -> Iterator[Finding]:
    """Yields the findings about all trials and requests, or only about those of `session` if it is given."""
    records = on_record(dsh)
    for trial in records.trials:
        if session is None or trial.session == session:
            for plugin in trial.plugins:
                yield _trial_finding(trial, plugin)
    for request in records.requests:
        if session is None or request.session == session:
            yield _request_finding(request)
    if session is None and interrupted(dsh):
        yield INTERRUPTED.found(step=NextStep(("closeout", "settle", INTERRUPTED.id), RecoverTrials(dsh)))
    yield from UNCHECKED.each(records.problems)


def _session_rule(facts: SessionFacts) -> Iterator[Finding]:
    session = facts.readable_session
    if session:
        yield from _rule(facts.dsh, session.id)


APP_CHECK = Check[DshFacts](UNCHECKED, _rule)
SESSION_CHECK = Check(UNCHECKED, _session_rule)


def details(dsh: DshFacts) -> list[TrialDetails]:
    rows = []
    for trial in attempt(lambda: on_record(dsh).trials, []):
        rows += [TrialDetails(plugin.name, plugin.version, trial.session, trial.profile) for plugin in trial.plugins]
    return rows

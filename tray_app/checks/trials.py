"""Trial plugins that wait for keep or discard, and requests that wait for a person."""

from collections.abc import Iterator

from tray_app.checks.dsh_facts import DshFacts
from tray_app.checks.sources import not_checked
from tray_app.report import Action, Finding, Group, Step, Weight
from tray_app.system.shell import command_line
from tray_app.text import msg


def check(facts: DshFacts, session: str | None = None) -> Iterator[Finding]:
    """With a session, only what belongs to it."""
    for trial in (trial for trial in facts.trials.trials if session in (None, trial.session)):
        for plugin in trial.plugins:
            text = msg("{name} {version} is on trial: keep or discard?", name=plugin.name, version=plugin.version)
            keep = msg("To keep it: {command}", command=command_line(("closeout", "plugin", "keep", plugin.name)))
            step = Step(("closeout", "plugin", "discard", plugin.name), Action.DECIDE_TRIAL)
            yield Finding(
                "trial", Group.GLANCE, text, step, Weight.NEEDS_YOU, f"{trial.id}/{plugin.name}", details=(keep,)
            )
    for request in (request for request in facts.trials.requests if session in (None, request.session)):
        text = msg("A trial of {spec} was asked for, and needs your consent", spec=request.spec)
        step = Step(("closeout", "plugin", "try", request.spec), Action.DECIDE_TRIAL)
        yield Finding("trial-request", Group.GLANCE, text, step, Weight.NEEDS_YOU, request.id)
    for problem in facts.trials.problems:
        yield not_checked("trials", msg("Trial plugins"), problem, str(problem.values))


def as_json(facts: DshFacts) -> list[dict[str, object]]:
    return [
        {"name": plugin.name, "version": plugin.version, "session": trial.session, "profile": trial.profile}
        for trial in facts.trials.trials
        for plugin in trial.plugins
    ]

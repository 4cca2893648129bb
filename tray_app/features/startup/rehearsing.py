"""The actions that rehearse a start of DSH, and the words for what a rehearsal found."""

from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.dsh.profile.release import identify
from tray_app.engine import settings
from tray_app.engine.steps import Composite, step
from tray_app.features.setup import ChangeSettings
from tray_app.features.startup import real_starts
from tray_app.features.startup.facts import targets, worst_profile
from tray_app.features.startup.history import Failure, Gap, Rehearsal
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.problems import Problem, Refused, cause_of
from tray_app.model.text import Message, msg


def describe_failure(failure: Failure) -> Message:
    if failure.plugin:
        with_plugin = {
            "start": msg("The plugin {plugin} stops DSH during startup."),
            "hang": msg("The plugin {plugin} never finishes loading."),
            "page": msg("The plugin {plugin} keeps DSH's page from loading."),
            "session": msg("The plugin {plugin} keeps DSH from creating a session."),
            "turn": msg("The plugin {plugin} makes every turn fail."),
            "history": msg("The plugin {plugin} keeps DSH from reopening sessions."),
            "earlier": msg("The plugin {plugin} keeps DSH from reopening sessions."),
            "tools": msg("The plugin {plugin} breaks DSH's tools."),
        }
        return with_plugin.get(failure.stage, msg("The plugin {plugin} fails to load.")).filled(plugin=failure.plugin)
    if failure.preset:
        return msg("No session can be created with the preset {name}.", name=failure.preset)
    return {
        "start": msg("DSH exits during startup."),
        "hang": msg("The start never finishes."),
        "page": msg("DSH's page does not load."),
        "session": msg("No session can be created."),
        "turn": msg("Every turn fails."),
        "history": msg("No session can be reopened."),
        "tools": msg("DSH's tools do not work."),
    }.get(failure.stage, msg("A part of DSH fails to load."))


def explain_failure(failure: Failure) -> Message:
    """Describes a failure together with its error output."""
    if not failure.said:
        return describe_failure(failure)
    return msg("{cause} DSH's output: {words}", cause=describe_failure(failure), words=failure.said)


def describe_gap(gap: Gap) -> Message:
    return {
        "no-browser": msg("the page, because neither Edge nor Chrome was found"),
        "no-answer": msg("the page, because no browser reported on it"),
        "no-session": msg("a new session, because DSH never reported that it had finished loading"),
        "no-turn": msg("a turn, because it could not be played with Closeout's own model"),
        "no-history": msg("whether sessions reopen, because this DSH could not be asked"),
        "no-earlier": msg("whether an earlier session reopens, because the newest is refused without any plugin too"),
        "stock-page": msg("the page, because it does not load on a fresh profile of this DSH either"),
        "stock-session": msg("a new session, because a fresh profile of this DSH cannot create one either"),
    }[gap]


def _rehearse(target: StartTarget, progress: Progress, remember: bool = True) -> Rehearsal:
    """Rehearses a start. Raises Refused if that is not possible."""
    from tray_app.features.startup.rehearsal import rehearse  # Only a rehearsal needs these modules.

    try:
        return rehearse(target, progress, remember, reopens=True)
    except (Problem, OSError) as error:
        raise Refused(msg("No test start was possible: {cause}", cause=cause_of(error))) from None


def _in_words(rehearsal: Rehearsal) -> Message:
    if rehearsal.outcome >= StartOutcome.NO_TOOLS:
        return msg("The test start failed. {cause}", cause=explain_failure(rehearsal.failures[0]))
    if rehearsal.failures:
        return msg("DSH started, with something missing. {cause}", cause=explain_failure(rehearsal.failures[0]))
    if "no-turn" in rehearsal.gaps or "no-session" in rehearsal.gaps:
        return msg("DSH started, but no turn could be tried.")
    return msg("The test start passed.")


def _is_other_release(target: StartTarget, dsh: DshFacts) -> bool:
    usual = DshFacts(replace(dsh.options, profile=replace(dsh.options.profile, dsh=None)), dsh.readers)
    versions = {release.version for release in (identify(it.dsh) for it in targets(usual)) if release}
    tried = identify(target.dsh)
    return bool(versions and tried and tried.version not in versions)


class Rehearse(Action[Plan], frozen=True):
    dsh: DshFacts
    profile: Path | None = None

    @property
    def label(self) -> Message:
        return msg("&Test the start…")

    def plan(self) -> Plan:
        what = msg(
            "A test start runs your DSH on a temporary copy of the profile, with one recent session and without your "
            "keys. It asks no real model. It runs your plugins and MCP servers, which can reach the network."
        )
        return Plan(
            title=msg("Run a test start"),
            lines=(what,),
            touches=Touches(programs=("dsh", "browser")),
            consent=Consent.NONE if settings.load_or_defaults().rehearse_automatically else Consent.NAMED,
            verb=msg("&Test"),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        dsh = self.dsh.fresh(self.profile)
        starts = targets(dsh) or [worst_profile(dsh).target]
        results = [_rehearse(replace(it, is_other_release=_is_other_release(it, dsh)), progress) for it in starts]
        return done(_in_words(max(results, key=lambda rehearsal: rehearsal.outcome)))


def rehearse_without_storing(dsh: DshFacts, progress: Progress) -> list[Rehearsal]:
    return [_rehearse(target, progress, remember=False) for target in targets(dsh) or [worst_profile(dsh).target]]


def confirming_steps(dsh: DshFacts, target: StartTarget) -> tuple[Plan, ...]:
    """Returns the step that tests a fix whose fault did not show in the files."""
    return (step(Rehearse(dsh, target.dir)),) if target.dsh else ()


def confirm_fix(plan: Plan, progress: Progress) -> list[Message]:
    """Runs the plan's confirming step, if it is selected, and returns what that found."""
    lines = []
    for confirmation in plan.selected_steps:
        assert confirmation.action
        try:
            lines.append(confirmation.action.run(confirmation, progress).detail)
        except Refused as error:  # The fix itself was made, and the report says that it is not confirmed.
            lines.append(error.cause)
    return lines


class RequireStartable(Action[Plan], frozen=True):
    """Rehearses a start, and fails if DSH could not be used afterwards."""

    start: StartTarget
    refusal: Message = msg("{cause}")

    @property
    def key(self) -> str:
        return f"test {self.start.dir}"

    @property
    def target(self) -> Target:
        return Target(self.key, msg("The next start"))

    def plan(self) -> Plan:
        return Plan(
            title=msg("Test the next start"),
            lines=(msg("This runs your plugins. If the test fails, DSH is not quit."),),
            touches=Touches(programs=(self.start.dsh[-1], "browser")),
            consent=Consent.NONE,
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        rehearsal = _rehearse(self.start, progress)
        if rehearsal.outcome < StartOutcome.NO_TOOLS:
            return done(_in_words(rehearsal))
        return Result(Outcome.REFUSED, self.refusal.filled(cause=_in_words(rehearsal)))


def explain_failed_start(target: StartTarget, progress: Progress) -> Message:
    """Records that a real start has just failed, and looks for the cause with a rehearsal."""
    if real_starts.port_was_taken(target):
        return msg("DSH could not start, because another program uses its port.")
    real_starts.note_failed_start(target)
    try:
        failures = _rehearse(target, progress).failures
    except Refused:
        failures = ()
    cause = explain_failure(failures[0]) if failures else msg("A test start did not show the cause.")
    return msg("the start failed. {cause}", cause=cause)


class OfferRehearsal(Composite[Plan], frozen=True):
    """Suggests a rehearsal after a plugin has changed, with options to always rehearse or never ask again."""

    dsh: DshFacts

    def plan(self) -> Plan:
        always = ChangeSettings(msg("From now on, run a test start without asking"), {"rehearse_automatically": True})
        never = ChangeSettings(msg("Do not offer this again"), {"offer_rehearsals": False})
        return Plan(
            title=msg("Check that DSH still starts"),
            lines=(msg("A plugin was added or updated."),),
            steps=(step(Rehearse(self.dsh)), step(always, selected=False), step(never, selected=False)),
        )

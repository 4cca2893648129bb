"""The actions that rehearse a start of DSH, and that restore a profile that would not start."""

import itertools
from collections.abc import Iterator

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.engine import settings
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import Composite, step
from tray_app.features.setup import ChangeSettings
from tray_app.features.startup import history, snapshots
from tray_app.features.startup.facts import culprits, profiles, targets, worst_profile
from tray_app.features.startup.history import ProfileSnapshot
from tray_app.features.startup.rehearsal import rehearse
from tray_app.features.startup.rules import check_profile
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Touches, done
from tray_app.model.details import Details
from tray_app.model.problems import Cancelled, Problem, Refused, cause_of
from tray_app.model.shell import command_line
from tray_app.model.text import Message, msg, verbatim
from tray_app.model.views import Offer, SavedState, SavedStates, StartupView, StateRow


class Rehearse(Action[Plan], frozen=True):
    dsh: DshFacts

    @property
    def label(self) -> Message:
        return msg("&Rehearse a start")

    def plan(self) -> Plan:
        what = msg(
            "A rehearsal starts your DSH on a throw-away copy, without your conversations and keys. It runs your "
            "plugins and MCP servers, which can reach the network."
        )
        return Plan(
            title=msg("Rehearse a start"),
            lines=(what,),
            touches=Touches(programs=("dsh",)),
            consent=Consent.NONE if settings.load_or_defaults().rehearse_automatically else Consent.NAMED,
            verb=msg("&Rehearse"),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        dsh = self.dsh.fresh()
        try:
            for target in targets(dsh) or [worst_profile(dsh).target]:
                rehearse(target, progress)
        except (Problem, OSError) as error:
            raise Refused(msg("Not rehearsed: {cause}", cause=cause_of(error))) from None
        return done(msg("The rehearsal is over."))


def require_startable(target: StartTarget, progress: Progress) -> None:
    """Rehearses a start, and raises Refused if DSH would not start or would have no working tools."""
    try:
        result = rehearse(target, progress)
    except Cancelled:
        raise
    except (Problem, OSError) as error:
        raise Refused(msg("Not rehearsed: {cause}", cause=cause_of(error))) from None
    if result.outcome >= StartOutcome.NO_TOOLS:
        faults = examine(target).faults
        if faults:
            cause = msg("{what}: {cause}", what=faults[0].file, cause=faults[0].cause)
        else:
            cause = verbatim(result.said or result.culprit or "?")
        raise Refused(msg("The rehearsal failed, so DSH was not restarted. {cause}", cause=cause))


class OfferRehearsal(Composite[Plan], frozen=True):
    """Suggests a rehearsal after a plugin has changed, with options to always rehearse or never ask again."""

    dsh: DshFacts

    def plan(self) -> Plan:
        always = ChangeSettings(msg("From now on, rehearse without asking"), {"rehearse_automatically": True})
        never = ChangeSettings(msg("Do not offer this again"), {"offer_rehearsals": False})
        return Plan(
            title=msg("Check that DSH still starts"),
            lines=(msg("A plugin was added or updated."),),
            steps=(step(Rehearse(self.dsh)), step(always, selected=False), step(never, selected=False)),
        )


class RestorePlan(Plan, frozen=True, kw_only=True):
    target: StartTarget
    seen: snapshots.Files = {}  # the profile's files at the time when the plan was made
    wanted: snapshots.Files | None = None  # With None, an interrupted restore is finished or undone instead.
    changes: tuple[Message, ...] = ()

    def has_same_effect(self, current: "RestorePlan") -> bool:
        return (self.seen, self.wanted) == (current.seen, current.wanted)


class RestoreDetails(Details, frozen=True):
    restored: bool
    changes: tuple[Message, ...]


class Restore(Action[RestorePlan], frozen=True):
    """Restores a profile's files, by default to the last state that started.

    `to` names another saved state, `undo` reverts Closeout's last change, and `switch_off` only disables one plugin.
    """

    dsh: DshFacts
    to: str | None = None
    undo: bool = False
    switch_off: str | None = None
    name: Message = msg("Restore")

    @property
    def label(self) -> Message:
        return self.name

    def _snapshot(self, dsh: DshFacts, examination: Examination) -> ProfileSnapshot:
        """Returns the saved state to go back to. Raises Refused if there is none."""
        kept = history.snapshots(examination.target)
        if self.undo:
            snapshot = next((state for state in kept if state.reason == "undo"), None)
        elif self.to:
            snapshot = next((state for state in kept if state.id == self.to), None)
        else:
            snapshot = snapshots.last_good(examination)
        if snapshot:
            return snapshot
        cause = msg("there is no such saved state that differs from the present one; --list shows what is kept")
        for plugin in culprits(dsh, examination):
            command = command_line(examination.target.restore_command("--switch-off", plugin))
            cause = msg("{cause}. To switch off just {name}: {command}", cause=cause, name=plugin, command=command)
        raise Refused(cause)

    def plan(self) -> RestorePlan:
        dsh = self.dsh.fresh()
        examination = worst_profile(dsh)
        target = examination.target
        touches = Touches(paths=tuple(target.state_files.values()))
        if snapshots.interrupted_restore(target):
            title = msg("Take back the interrupted restore") if self.undo else msg("Finish the interrupted restore")
            return RestorePlan(title=title, touches=touches, consent=Consent.NAMED, verb=msg("&Restore"), target=target)
        seen = target.read_state()
        if self.switch_off:
            wanted = snapshots.without_plugin(examination, self.switch_off)
            lines = [msg("{name} will be switched off.", name=self.switch_off)]
        else:
            snapshot = self._snapshot(dsh, examination)
            wanted = snapshots.wanted_state(examination, snapshot)
            lines = snapshots.preview(target, snapshot, wanted)
        notes = [msg("The present state is saved first.")]
        if history.journal_of(target).exists():
            notes.append(msg("An earlier restore was interrupted. It cannot be finished, since its record is damaged."))
        return RestorePlan(
            title=msg("Change the profile {name}", name=target.dir.name),
            lines=(*lines, *notes),
            touches=touches,
            verb=msg("&Restore"),
            target=target,
            seen=seen,
            wanted=wanted,
            changes=tuple(lines),
        )

    def run(self, plan: RestorePlan, progress: Progress) -> Result:
        if plan.wanted is None:
            snapshots.recover_interrupted(plan.target, self.undo)
            if self.undo:
                text = msg("The interrupted restore was taken back.")
            else:
                text = msg("The interrupted restore was finished.")
            return done(text, details=RestoreDetails(restored=True, changes=(text,)))
        snapshots.restore_files(plan.target, plan.wanted, plan.seen, self.undo)
        return done(
            msg("Done. The state from before is saved, so this can be undone."),
            details=RestoreDetails(restored=True, changes=plan.changes),
        )


def _ways_back(dsh: DshFacts, examination: Examination) -> Iterator[Restore]:
    """Yields the ways to fix the profile, other than going back to a saved state."""
    if snapshots.interrupted_restore(examination.target):
        yield Restore(dsh, name=msg("Finish the interrupted restore"))
        yield Restore(dsh, undo=True, name=msg("Take back the interrupted restore"))
        return
    for plugin in culprits(dsh, examination):
        if plugin in examination.bundles or plugin in examination.owners:
            yield Restore(dsh, switch_off=plugin, name=msg("Switch off just {name}", name=plugin))


def _would_start(snapshot: ProfileSnapshot, kept: list[ProfileSnapshot]) -> bool | None:
    """Whether DSH starts with this saved state, or None if that is not known."""
    if snapshot.was_broken:
        return False
    if any(other.reason != "undo" and other.files == snapshot.files for other in kept):
        return True
    return None


def _state_rows(dsh: DshFacts, examination: Examination) -> Iterator[StateRow]:
    kept = history.snapshots(examination.target)
    present_files = examination.target.read_state()
    for snapshot, earlier in itertools.zip_longest(kept, kept[1:]):
        changes = tuple(snapshots.changes(examination.target, earlier.files, snapshot.files)) if earlier else ()
        if snapshots.wanted_state(examination, snapshot) == present_files:
            restore = Offer(why_not=msg("That is the present state"))
        else:
            restore = Offer(Restore(dsh, to=snapshot.id))
        yield StateRow(
            taken_at=snapshot.taken_at,
            starts=_would_start(snapshot, kept),
            reason=snapshots.describe(snapshot),
            changes=changes,
            restore=restore,
        )


def view_startup(dsh: DshFacts) -> StartupView:
    """Checks the profiles, and returns the report with the actions and saved states for the worst of them."""
    report = check_profile(dsh)
    if not attempt(lambda: profiles(dsh), []):
        return StartupView(report)
    examination = worst_profile(dsh)
    ask_agent = next((finding.more[0] for finding in report.findings if finding.more), None)
    return StartupView(
        report=report,
        rehearse=Rehearse(dsh),
        ways_back=tuple(_ways_back(dsh, examination)),
        states=tuple(_state_rows(dsh, examination)),
        mend=Offer(ask_agent, why_not=msg("Nothing was found to mend")),
        file_at_fault=examination.faults[0].file if examination.faults else None,
    )


def saved_states(dsh: DshFacts) -> SavedStates:
    problems: list[Message] = []
    kept = history.snapshots(worst_profile(dsh).target, problems)
    states = [
        SavedState(
            id=snapshot.id, taken_at=snapshot.taken_at, reason=snapshot.reason, text=snapshots.describe(snapshot)
        )
        for snapshot in kept
    ]
    return SavedStates(states, problems)

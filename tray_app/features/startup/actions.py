"""The action that restores a profile that would not start, and the view of its saved states."""

import itertools
from collections.abc import Iterator

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartTarget
from tray_app.dsh.profile.plugin_command import run_plugin_command
from tray_app.engine.jobs import attempt
from tray_app.features.startup import history, snapshots
from tray_app.features.startup.excerpts import restore_diff
from tray_app.features.startup.facts import outlook, profiles, worst_profile
from tray_app.features.startup.going_back import way_back
from tray_app.features.startup.history import ProfileSnapshot
from tray_app.features.startup.plugins import SwitchPlugins
from tray_app.features.startup.rehearsing import Rehearse, confirm_fix, confirming_steps
from tray_app.features.startup.rules import check_profile
from tray_app.features.startup.switching import Files
from tray_app.model.actions import (
    Action,
    AnyAction,
    Appearance,
    Consent,
    Outcome,
    Plan,
    Progress,
    Result,
    Touches,
    done,
)
from tray_app.model.details import RestoreDetails
from tray_app.model.problems import Problem, Refused
from tray_app.model.shell import command_line
from tray_app.model.text import Message, clock, msg
from tray_app.model.views import SavedState, SavedStates, StartupView, StateRow


def _install_by_hand(target: StartTarget) -> Message:
    return msg("To install its packages, run: {command}", command=command_line(target.plugin_command("install")))


class RestorePlan(Plan, frozen=True, kw_only=True):
    target: StartTarget
    seen: Files = {}  # the profile's files at the time when the plan was made
    wanted: Files | None = None  # With None, an interrupted restore is finished or undone instead.
    changes: tuple[Message, ...] = ()
    installs: bool = False

    def has_same_effect(self, current: "RestorePlan") -> bool:
        return (self.seen, self.wanted, self.installs) == (current.seen, current.wanted, current.installs)


class Restore(Action[RestorePlan], frozen=True):
    """Restores a profile's files, by default to the last state that started.

    `to` names another saved state, and `undo` reverts Closeout's last change.
    """

    dsh: DshFacts
    to: str | None = None
    undo: bool = False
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
        cause = msg(
            "no such saved state was found, or it is the same as the current state; --list shows the saved states"
        )
        for plugin in outlook(dsh, examination).culprits:
            command = command_line(examination.target.restore_command("--switch-off", plugin))
            cause = msg("{cause}. To disable only {name}: {command}", cause=cause, name=plugin, command=command)
        raise Refused(cause)

    def plan(self) -> RestorePlan:
        dsh = self.dsh.fresh()
        examination = worst_profile(dsh)
        target = examination.target
        touches = Touches(paths=tuple(target.state_files.values()))
        if snapshots.interrupted_restore(target):
            title = msg("Undo the interrupted restore") if self.undo else msg("Finish the interrupted restore")
            return RestorePlan(title=title, touches=touches, consent=Consent.NAMED, verb=msg("&Restore"), target=target)
        seen = target.read_state()
        snapshot = self._snapshot(dsh, examination)
        wanted = snapshots.wanted_state(examination, snapshot)
        lines = snapshots.preview(target, snapshot, wanted)
        missing = snapshots.packages_out_of_step(target, wanted)
        if missing and target.dsh:
            lines.append(msg("{names} will be installed as in that state.", names=missing))
            added = snapshots.packages_added_since(target, wanted)
            if added:
                lines.append(msg("The files of {names} are removed. An undo installs them again.", names=added))
            touches = Touches(paths=(*touches.paths, target.dir), programs=(target.dsh[-1], "pnpm"))
        elif missing:
            lines.append(_install_by_hand(target))
        needs_rehearsal = outlook(dsh, examination).is_beyond_files and not self.undo
        notes = [msg("The current state is saved first, so you can undo this.")]
        if history.journal_of(target).exists():
            notes.append(msg("An earlier restore was interrupted. It cannot be finished, since its record is damaged."))
        return RestorePlan(
            title=msg(
                "Restore profile {name} to its state of {when}", name=target.dir.name, when=clock(snapshot.taken_at)
            ),
            lines=(*lines, *notes),
            touches=touches,
            verb=msg("&Restore"),
            target=target,
            steps=confirming_steps(self.dsh, target) if needs_rehearsal else (),
            appearance=Appearance(diff=restore_diff(target, seen, wanted)),
            seen=seen,
            wanted=wanted,
            changes=tuple(lines),
            installs=bool(missing and target.dsh),
        )

    def run(self, plan: RestorePlan, progress: Progress) -> Result:
        if plan.wanted is None:
            snapshots.recover_interrupted(plan.target, self.undo)
            if self.undo:
                text = msg("The interrupted restore was undone.")
            else:
                text = msg("The interrupted restore was finished.")
            return done(text, details=RestoreDetails(restored=True, changes=(text,)))
        snapshots.restore_files(plan.target, plan.wanted, plan.seen, self.undo)
        if plan.installs:
            progress.say(msg("Installing the packages…"))
            try:
                run_plugin_command(plan.target, progress.cancel, "install")
            except Problem as error:
                text = msg("The files were restored, but not the packages: {cause}", cause=error.cause)
                details = RestoreDetails(restored=True, changes=plan.changes)
                return Result(Outcome.FAILED, text, lines=(_install_by_hand(plan.target),), details=details)
        return done(
            msg("The profile was restored. Its previous state is saved too."),
            lines=confirm_fix(plan, progress),
            details=RestoreDetails(restored=True, changes=plan.changes),
        )


def _ways_back(dsh: DshFacts, examination: Examination) -> Iterator[AnyAction]:
    """Yields the ways to fix the profile, other than going back to a saved state."""
    if snapshots.interrupted_restore(examination.target):
        yield Restore(dsh, name=msg("Finish the interrupted restore"))
        yield Restore(dsh, undo=True, name=msg("Undo the interrupted restore"))
        return
    culprits = tuple(outlook(dsh, examination).culprits)
    yield from filter(None, (way_back(examination, plugin) for plugin in culprits))
    if culprits:
        yield SwitchPlugins(dsh, culprits, False, examination.target.dir)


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
        is_present = snapshots.wanted_state(examination, snapshot) == present_files
        yield StateRow(
            taken_at=snapshot.taken_at,
            starts=_would_start(snapshot, kept),
            reason=snapshots.describe(snapshot),
            changes=changes,
            restore=None if is_present else Restore(dsh, to=snapshot.id),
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
        ask_agent=ask_agent,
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

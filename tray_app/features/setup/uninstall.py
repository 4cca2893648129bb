"""Leaves DSH and the user's login as Closeout found them. It removes only files that Closeout wrote."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from tray_app.dsh import throw_away
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.launches import SAFE_PREFIX
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import Composite, plan_of, step
from tray_app.features import store
from tray_app.features.setup import autostart, companion_files, homes_used, own_files, skill
from tray_app.features.setup.parts import touched_by
from tray_app.model.actions import Action, AnyAction, Consent, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.problems import Refused
from tray_app.model.text import Message, Size, msg, verbatim
from tray_app.model.views import Part
from tray_app.system import instance, private_folders
from tray_app.system.files import remove_matching, remove_tree, subfolders


class QuitTray(Action[Plan], frozen=True):
    def plan(self) -> Plan:
        return Plan(title=msg("Quit the tray"), touches=Touches(resources=("tray",)), consent=Consent.NAMED)

    def run(self, plan: Plan, progress: Progress) -> Result:
        if instance.quit_running_tray():
            return done(msg("The tray is not running."))
        return Result(Outcome.FAILED, msg("the running tray did not quit"))


def _removal_plan(name: Message, touches: Touches) -> Plan:
    return Plan(title=msg("Remove: {name}", name=name), touches=touches, consent=Consent.NAMED)


class RemovePart(Action[Plan], frozen=True):
    """Removes one part for an uninstall.

    Unlike `SetUp`, it leaves no trace, and it skips a skill that Closeout did not write.
    """

    part: Part
    home: Path

    @property
    def key(self) -> str:
        return f"remove {self.part} {self.home}"

    @property
    def target(self) -> Target:
        if self.part is Part.AUTOSTART:
            return Target(self.part, msg("Autostart"))
        name = msg("The skill in {home}") if self.part is Part.SKILL else msg("The companion in {home}")
        return Target(self.part, name.filled(home=self.home))

    def plan(self) -> Plan:
        return _removal_plan(self.target.name, touched_by(self.part, self.home))

    def run(self, plan: Plan, progress: Progress) -> Result:
        if self.part is Part.AUTOSTART:
            autostart.forget()
        elif self.part is Part.COMPANION:
            companion_files.remove(self.home)
        elif skill.status(self.home).installed:
            skill.remove(self.home)
        return done(msg("removed"))


class RemoveOwnFiles(Action[Plan], frozen=True):
    name: Message
    layout: Callable[[], own_files.Layout]

    @property
    def key(self) -> str:
        return f"remove {self.layout.__name__}"

    @property
    def target(self) -> Target:
        return Target(self.layout.__name__, self.name)

    def plan(self) -> Plan:
        touches = Touches(paths=tuple(folder for folder, _ in self.layout()))
        return _removal_plan(self.name, touches)

    def run(self, plan: Plan, progress: Progress) -> Result:
        throw_away.sweep()
        for kind in private_folders.KINDS:
            private_folders.sweep(kind)
        for folder, names in self.layout():
            if folder.is_dir():
                remove_matching(folder, names)
        return done(msg("removed"))


class RemoveSaves(Action[Plan], frozen=True):
    """The saves may be the only copy of some work, so they are named, and a yes is needed."""

    @property
    def target(self) -> Target:
        return Target("saves", msg("Your saved work"))

    def plan(self) -> Plan:
        newest = (save for save in (it.newest() for it in store.all_stores()) if save)
        return Plan(
            title=msg("Delete your saved work permanently ({size})", size=Size(store.space_in_use())),
            lines=tuple(verbatim(Path(save.note.folder)) for save in newest),
            touches=Touches(paths=(store.stores_folder(),)),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        for saves in store.all_stores():
            remove_tree(saves.path)
        remove_matching(store.stores_folder(), r".*-[0-9a-f]{12}\.lock")
        return done(msg("removed"))


def _unused_safe_copies(home: Path, dsh: DshFacts) -> list[Path]:
    """Returns the copies of profiles that safe mode has left in a home, without those on which DSH runs."""
    copies = [folder for folder in subfolders(home / "profiles") if folder.name.startswith(SAFE_PREFIX)]
    return [folder for folder in copies if not any(host.runs_on(folder) for host in dsh.all_hosts)]


class RemoveSafeCopy(Action[Plan], frozen=True):
    dsh: DshFacts
    home: Path
    folder: Path

    @property
    def key(self) -> str:
        return f"remove {self.folder}"

    @property
    def target(self) -> Target:
        return Target(self.folder.name, msg("The copy for safe mode, {path}", path=self.folder))

    def plan(self) -> Plan:
        return _removal_plan(self.target.name, Touches(paths=(self.folder,)))

    def run(self, plan: Plan, progress: Progress) -> Result:
        if self.folder not in _unused_safe_copies(self.home, self.dsh.fresh()):
            raise Refused(msg("not done, because the plan has changed"))
        remove_tree(self.folder)
        return done(msg("removed"))


class Uninstall(Composite[Plan], frozen=True):
    dsh: DshFacts
    discard_trials: AnyAction | None  # If this is given, the settings and records are removed too.

    def plan(self) -> Plan:
        dsh = self.dsh.fresh()
        steps = [step(QuitTray()), step(RemovePart(Part.AUTOSTART, dsh.home))]
        for home in [*attempt(lambda: dsh.homes, [dsh.home]), *homes_used.recall()]:
            steps += [step(RemovePart(Part.COMPANION, home)), step(RemovePart(Part.SKILL, home))]
            for folder in attempt(partial(_unused_safe_copies, home, dsh), []):
                steps.append(step(RemoveSafeCopy(dsh, home, folder)))
        caches = step(RemoveOwnFiles(msg("Closeout's caches"), own_files.caches))
        if self.discard_trials is None:
            steps.append(caches)
        else:
            # Without its record, a trial's profile would be stranded. So the records stay if that step fails.
            records = step(RemoveOwnFiles(msg("Closeout's settings, snapshots, records and log"), own_files.records))
            steps += [step(self.discard_trials, is_required=True), caches]
            steps += [step(RemoveSaves()), records] if store.all_stores() else [records]
        return plan_of(steps, msg("Uninstall Closeout, and keep the handoffs and the bin"))

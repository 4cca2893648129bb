"""Installs the version of a plugin with which DSH last worked."""

from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartTarget
from tray_app.engine.jobs import attempt
from tray_app.features.startup.profile_fixes import RunPluginCommand
from tray_app.features.startup.rehearsing import RequireStartable
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Touches
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg


class GoBack(Action[Plan], frozen=True):
    profile: StartTarget
    plugin: str
    installed: str
    earlier: str

    @property
    def label(self) -> Message:
        return msg("Go back to {version}", version=self.earlier)

    @property
    def update(self) -> Message:
        return msg("It was updated from {earlier} to {installed}.", earlier=self.earlier, installed=self.installed)

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("add", "--save-exact", f"{self.plugin}@{self.earlier}")

    def plan(self) -> Plan:
        from tray_app.dsh.profile.examine import examine

        if examine(self.profile).version_of(self.plugin) != self.installed:
            raise Refused(msg("{path} has just been changed; try again", path=self.profile.dir))
        return Plan(
            title=msg("Install {name} {version}, and test the start", name=self.plugin, version=self.earlier),
            lines=(
                msg("It stays at this version until you update it."),
                msg("The current state is saved first, so you can undo this."),
            ),
            touches=Touches(paths=(self.profile.dir,), programs=(self.profile.dsh[-1], "pnpm", "browser")),
            consent=Consent.ASK,
            can_be_undone=True,
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        RunPluginCommand(self.profile, self.arguments).run(plan, progress)
        testing = RequireStartable(self.profile)
        try:
            tested = testing.run(testing.plan(), progress)
        except Refused as error:
            tested = Result(Outcome.REFUSED, error.cause)
        text = msg("{name} {version} is installed. {test}", name=self.plugin, version=self.earlier, test=tested.detail)
        undo = RunPluginCommand(self.profile, ("add", f"{self.plugin}@{self.installed}"))
        return Result(Outcome.DONE if tested.outcome.succeeded else Outcome.FAILED, text, undo=undo)


def way_back(examination: Examination, plugin: str) -> GoBack | None:
    """Returns None unless the plugin has been updated since DSH last worked."""
    from tray_app.features.startup import snapshots

    installed = examination.version_of(plugin)
    earlier = attempt(lambda: snapshots.earlier_version(examination, plugin), None) if installed else None
    return GoBack(examination.target, plugin, installed, earlier) if earlier and examination.target.dsh else None

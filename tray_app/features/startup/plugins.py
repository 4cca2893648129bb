"""Lists a profile's installed plugins, and disables or enables them."""

import contextlib
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.faults import StartTarget
from tray_app.engine import stored
from tray_app.features.startup.facts import outlook, profiles, worst_profile
from tray_app.features.startup.rehearsing import confirm_fix, confirming_steps
from tray_app.model.actions import Action, Outcome, Plan, Progress, Result, Touches
from tray_app.model.details import RestoreDetails
from tray_app.model.problems import Problem, Refused
from tray_app.model.text import Message, msg
from tray_app.model.views import PluginDetails
from tray_app.system.files import canonical


class _Disabled(stored.Document):
    """The plugins that the user has disabled, by profile. That nothing loads them is no finding."""

    file = stored.OwnFile.DISABLED
    by_profile: dict[str, frozenset[str]] = {}


def disabled_on_purpose(target: StartTarget) -> frozenset[str]:
    return _Disabled.read().by_profile.get(canonical(target.dir), frozenset())


class SwitchPlan(Plan, frozen=True, kw_only=True):
    target: StartTarget
    seen: dict[str, bytes | None]
    wanted: dict[str, bytes | None]

    def has_same_effect(self, current: "SwitchPlan") -> bool:
        return (self.seen, self.wanted) == (current.seen, current.wanted)


class SwitchPlugins(Action[SwitchPlan], frozen=True):
    """Enables or disables plugins. Their packages stay installed."""

    dsh: DshFacts
    names: tuple[str, ...]
    is_enabled: bool
    profile: Path | None = None

    @property
    def label(self) -> Message:
        text = msg("Enable {names}") if self.is_enabled else msg("Disable {names}")
        return text.filled(names=self.names)

    def plan(self) -> SwitchPlan:
        from tray_app.features.startup.switching import with_plugin_switched

        dsh = self.dsh.fresh(self.profile)
        examination = worst_profile(dsh)
        target = examination.target
        seen = target.read_state()
        wanted = seen
        for name in self.names:
            if any(plugin.name == name and plugin.is_enabled == self.is_enabled for plugin in examination.plugins):
                text = msg("{name} is already enabled") if self.is_enabled else msg("{name} is already disabled")
                raise Refused(text.filled(name=name))
            wanted = with_plugin_switched(examination, wanted, name, self.is_enabled)
        needs_rehearsal = self.is_enabled or outlook(dsh, examination).is_beyond_files
        return SwitchPlan(
            title=self.label,
            lines=(msg("This changes profile {name}. The plugin stays installed.", name=target.dir.name),),
            touches=Touches(paths=tuple(target.state_files.values())),
            can_be_undone=True,
            verb=msg("&Enable") if self.is_enabled else msg("&Disable"),
            steps=confirming_steps(self.dsh, target) if needs_rehearsal else (),
            target=target,
            seen=seen,
            wanted=wanted,
        )

    def run(self, plan: SwitchPlan, progress: Progress) -> Result:
        from tray_app.features.startup import snapshots

        snapshots.restore_files(plan.target, plan.wanted, plan.seen, is_undo=False)
        # Without this note, the plugin is only reported as one that nothing loads.
        with contextlib.suppress(OSError, Problem), _Disabled.changing() as known:
            profile = canonical(plan.target.dir)
            others = known.by_profile.get(profile, frozenset()).difference(self.names)
            known.by_profile[profile] = others if self.is_enabled else others.union(self.names)
        text = (msg("Enabled {names}.") if self.is_enabled else msg("Disabled {names}.")).filled(names=self.names)
        return Result(
            Outcome.DONE,
            text,
            lines=tuple(confirm_fix(plan, progress)),
            details=RestoreDetails(restored=True, changes=(text,)),
            undo=SwitchPlugins(self.dsh, self.names, not self.is_enabled, plan.target.dir),
        )


def installed_plugins(dsh: DshFacts) -> list[PluginDetails]:
    plugins = []
    for examination in profiles(dsh):
        culprits = outlook(dsh, examination).culprits
        for plugin in examination.plugins:
            plugins.append(
                PluginDetails(
                    name=plugin.name,
                    version=plugin.version,
                    enabled=plugin.is_enabled,
                    failing=plugin.name in culprits,
                    profile=examination.target.dir,
                )
            )
    return plugins

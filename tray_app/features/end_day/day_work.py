"""The steps of End the day that deal with work: saving it, pushing it, and removing what is no longer needed."""

from functools import partial
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.engine.jobs import attempt, in_parallel
from tray_app.engine.steps import step
from tray_app.features import attribution, saved, saving
from tray_app.git.discovery import is_repository
from tray_app.git.writer import SilentRemotes
from tray_app.model.actions import Plan
from tray_app.model.options import SaveChoices
from tray_app.system import programs


def save_steps(workspaces: saving.Workspaces, dsh: DshFacts, run_at_once: bool = False) -> list[Plan]:
    """Returns a step for each workspace that has something new, and for each that could not be read."""
    saves = saving.save_steps(workspaces, dsh, run_at_once)
    return [save for save in saves if not isinstance(save, saving.SavePlan) or save.is_new]


def _landed_step(action: saved.DeleteLandedBranches, choices: SaveChoices) -> Plan | None:
    plan = action.plan()
    is_pushed = bool(saving.choices_for(action.folder).addresses) if choices.pushes is None else choices.pushes
    is_selected = plan.selected and (is_pushed or not plan.touches.remotes)
    return step(action, plan, selected=is_selected) if plan.branches else None


def push_steps(workspaces: saving.Workspaces, choices: SaveChoices, dsh: DshFacts) -> tuple[list[Plan], list[Plan]]:
    """Returns the pushes, and the steps that remove old saves and the branches whose work has landed."""

    def landed_in(folder: Path) -> Plan | None:
        unpushed = attribution.disk(dsh).repository(folder).result().unpushed
        action = saved.DeleteLandedBranches(folder, unpushed, silent, in_use, old.saves)
        return _landed_step(action, choices) if unpushed.saves else None

    has_git = programs.find("git") is not None or choices.pushes
    trees = [it for it in workspaces.found.values() if has_git and not it.is_partial and is_repository(it.folder)]
    silent = SilentRemotes()
    pushes = list(saving.day_pushes(trees, dsh, choices, silent))
    in_use = frozenset(push.branch for push in pushes if isinstance(push, saving.PushPlan) and push.ticked)
    removal = saved.RemoveOldSaves(dsh.settings.keep_saves_days)
    old = removal.plan()
    jobs = in_parallel("landed", [partial(landed_in, tree.folder) for tree in trees])
    clean_ups = {plan.id: plan for plan in (attempt(job.result, None) for job in jobs) if plan}
    return pushes, [*([step(removal, old)] if old.saves else []), *clean_ups.values()]

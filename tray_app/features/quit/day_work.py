"""The steps of End the day that deal with work: saving it, pushing it, and removing what is no longer needed."""

from functools import partial

from tray_app.dsh.facts import DshFacts
from tray_app.engine.jobs import attempt, in_parallel
from tray_app.engine.steps import step
from tray_app.features import attribution, saved, saving
from tray_app.git.discovery import is_repository
from tray_app.git.writer import SilentRemotes
from tray_app.model.actions import Plan
from tray_app.model.options import SaveChoices
from tray_app.system import programs


def save_steps(workspaces: saving.Workspaces, dsh: DshFacts) -> list[Plan]:
    """Returns a step for each workspace that has something new, and for each that could not be read."""
    return [save for save in saving.save_steps(workspaces, dsh) if not isinstance(save, saving.SavePlan) or save.is_new]


def _landed_step(
    workspace: saving.Workspace, pushes: list[Plan], choices: SaveChoices, silent: SilentRemotes, dsh: DshFacts
) -> Plan | None:
    unpushed = attribution.disk(dsh).repository(workspace.folder).result().unpushed
    if not unpushed.saves:
        return None
    in_use = frozenset(push.branch for push in pushes if isinstance(push, saving.PushPlan) and push.ticked)
    action = saved.DeleteLandedBranches(workspace.folder, unpushed, silent, in_use)
    plan = action.plan()
    is_pushed = bool(saving.choices_for(workspace.folder).addresses) if choices.pushes is None else choices.pushes
    return (
        step(action, plan, selected=plan.selected and (is_pushed or not plan.touches.remotes))
        if plan.branches
        else None
    )


def push_steps(workspaces: saving.Workspaces, choices: SaveChoices, dsh: DshFacts) -> tuple[list[Plan], list[Plan]]:
    """Returns the pushes, and the steps that remove old saves and the branches whose work has landed."""
    has_git = programs.find("git") is not None or choices.pushes
    trees = [it for it in workspaces.found.values() if has_git and not it.is_partial and is_repository(it.folder)]
    silent = SilentRemotes()
    pushes = list(saving.day_pushes(trees, dsh, choices, silent))
    jobs = in_parallel("landed", [partial(_landed_step, tree, pushes, choices, silent, dsh) for tree in trees])
    clean_ups = {plan.id: plan for plan in (attempt(job.result, None) for job in jobs) if plan}
    removal = saved.RemoveOldSaves(dsh.settings.keep_saves_days)
    old = removal.plan()
    return pushes, [*([step(removal, old)] if old.saves else []), *clean_ups.values()]

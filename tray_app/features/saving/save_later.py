"""Saves a session that is still working, so that its files cannot be listed in the plan."""

from msgspec.structs import replace

from tray_app.engine.steps import NOTHING_TO_DO, refused_step
from tray_app.features.saving.actions import SaveWork
from tray_app.features.saving.repository_save import SavePlan
from tray_app.model.actions import Action, Plan, Progress, Result, Touches
from tray_app.model.text import Message, msg


def _as_agreed(step: Plan, agreed: Plan) -> Plan:
    """Limits the save of one repository to the programs and the push that the agreed plan has named."""
    if not isinstance(step, SavePlan):
        return step
    assert step.action
    if not set(step.touches.programs) <= set(agreed.touches.programs):
        cause = msg("not saved, because git would run a hook or a filter that the plan did not name")
        return refused_step(step.action, cause)
    pushes = {(push.appearance.shared_as, push.lines) for push in agreed.selected_steps}
    steps = tuple(
        replace(inner, selected=(inner.appearance.shared_as, inner.lines) in pushes) if inner.touches.remotes else inner
        for inner in step.steps
    )
    return replace(step, steps=steps)


class SaveWhenDone(Action[Plan], frozen=True):
    """Saves the files that a save selects by itself. A repository that the plan did not name is not pushed."""

    save: SaveWork
    name: Message

    @property
    def key(self) -> str:
        return self.save.key

    def plan(self) -> Plan:
        repositories = list(self.save.likely_repositories())
        programs = tuple(dict.fromkeys(name for plan in repositories for name in plan.touches.programs))
        lines = [msg("Secrets, very large files and files that may be someone else's are left out.")]
        if programs:
            lines.append(msg("Git runs these hooks and filters: {names}", names=programs))
        pushes = (step for plan in repositories for step in plan.steps if step.touches.remotes)
        return Plan(
            title=msg("Save what {session} has written by then", session=self.name),
            lines=tuple(lines),
            touches=Touches(
                paths=tuple(path for plan in repositories for path in plan.touches.paths), programs=programs
            ),
            steps=tuple(replace(push, id=push.appearance.shared_as) for push in pushes),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        current = self.save.plan()
        result = self.save.run(
            replace(current, steps=tuple(_as_agreed(step, plan) for step in current.steps)), progress
        )
        if not result.parts:
            return NOTHING_TO_DO
        return replace(result, parts=tuple(replace(part, was_foreseen=False) for part in result.parts))

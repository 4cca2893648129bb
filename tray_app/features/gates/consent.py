"""Gives or withdraws the permission to run a workspace's gate scripts."""

from pathlib import Path

from tray_app.engine import settings
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Touches
from tray_app.model.options import typed_path
from tray_app.model.text import msg
from tray_app.system.files import canonical


class AllowGates(Action[Plan], frozen=True):
    root: Path
    is_wanted: bool

    def plan(self) -> Plan:
        return Plan(title=msg("Workspace gates"), touches=Touches(paths=(settings.path(),)), consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        gate_folders = [
            folder
            for folder in settings.load_or_defaults().gate_folders
            if canonical(typed_path(folder)) != canonical(self.root)
        ]
        if self.is_wanted:
            gate_folders.append(str(self.root))
        settings.change(gate_folders=tuple(gate_folders))
        return Result(Outcome.DONE, msg("Done."))

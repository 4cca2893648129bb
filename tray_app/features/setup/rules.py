"""Reports each setting that could not be used. If it decides what is checked, the report counts as incomplete."""

from collections.abc import Iterator

from tray_app.dsh.facts import DshFacts
from tray_app.engine import settings
from tray_app.engine.checks import Check
from tray_app.model.findings import Finding, Group, Kind, NextStep, unchecked
from tray_app.model.pages import OpenPath
from tray_app.model.shell import show_file
from tray_app.model.text import Message, msg

IGNORED = Kind("setting-ignored", Group.SKIPPED, msg("A setting is ignored: {cause}"))
UNCHECKED = unchecked("settings", msg("Closeout's settings"))

_DECIDE_WHAT_IS_CHECKED = ("dsh_home", "dsh_command", "app_name", "rehearsal_patches", "gate_folders")


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    step = NextStep(show_file(settings.path()), OpenPath(settings.path()))
    for ignored in dsh.stored_settings.ignored:
        if ignored.meant in _DECIDE_WHAT_IS_CHECKED:
            yield UNCHECKED.failed(ignored.cause, ignored.key, step)
        else:
            yield IGNORED.found(ignored.key, step, cause=ignored.cause)


def _explain(_: DshFacts) -> Message:
    return msg("Settings: {path}. Where one cannot be read, its default is in use.", path=settings.path())


CHECK = Check(UNCHECKED, _rule, _explain)

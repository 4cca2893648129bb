"""Runs a workspace's gate scripts and reports their results. They run only for a folder that the user named."""

from collections.abc import Callable, Iterator
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check, guarded
from tray_app.engine.facts import fact
from tray_app.features.gates import results
from tray_app.model.findings import Finding, Group, Kind, NextStep, unchecked
from tray_app.model.options import typed_path
from tray_app.model.pages import OpenPath
from tray_app.model.text import Message, msg
from tray_app.system import programs, sandbox
from tray_app.system.files import canonical
from tray_app.system.programs import Finished

TIME_LIMIT = 60

MISSING = Kind("gate-missing", Group.SKIPPED, msg("The gate {path} does not exist"))
FAILED = Kind("gate-failed", Group.GLANCE, msg("The gate {script} did not pass: {why}"))
PASSED = Kind("gate-passed", Group.FINE, msg("The gate {script} passed"))
GATE_UNCHECKED = unchecked("gate", msg("The gate {script}"))
UNCHECKED = unchecked("gates", msg("Workspace gates"))


def _gate(
    folder: Path, script: str, arguments: list[str], judge: Callable[[Finished], Message | None]
) -> Iterator[Finding]:
    """Runs one script from the folder's tools directory. `judge` turns its output into a complaint or None."""
    path = folder / "tools" / script
    node = programs.find("node")
    if not path.is_file():
        yield MISSING.found(script, path=path)
    elif sandbox.is_relayed():  # The agent may have written the script, and it would run outside the sandbox.
        yield MISSING.found(script, text=msg("The gate {script} is not run for a sandboxed agent"), script=script)
    elif node is None:
        yield MISSING.found(script, text=msg("The gate {script} needs Node, which was not found"), script=script)
    else:
        complaint = judge(programs.run([node, str(path), *arguments], TIME_LIMIT, cwd=folder))
        if complaint:
            step = NextStep(("node", str(path), *arguments), OpenPath(folder))
            yield FAILED.found(script, step, script=script, why=complaint)
        else:
            yield PASSED.found(script, script=script)


def _gates(folder: Path | None) -> Iterator[Finding]:
    if folder is None:
        return
    for script, arguments, judge in (
        ("rules-lock.mjs", ["status"], results.held_lock),
        ("hygiene-structure.mjs", [str(folder), "--depth", "1", "--json"], results.misplaced_files),
        ("rules-audit.js", [], results.failed_audit),
    ):
        yield from guarded(GATE_UNCHECKED, _gate(folder, script, arguments, judge), script, script=script)


@fact()
def gate_folder(facts: SessionFacts) -> Path | None:
    """Returns the folder whose gates may run: the one given with --local, or the root if the settings allow it."""
    named = facts.dsh.options.local
    opted_in = facts.dsh.settings.gate_folders
    if named or not opted_in:
        return named
    return facts.root if canonical(facts.root) in {canonical(typed_path(folder)) for folder in opted_in} else None


@fact()
def has_gates(facts: SessionFacts) -> bool:
    return any((facts.root / "tools").glob("rules-*")) or any((facts.root / "tools").glob("hygiene-*"))


def _explain(_: object) -> Message:
    return msg("Gates: only for the folder that --local names.")


APP_CHECK = Check[DshFacts](UNCHECKED, lambda dsh: _gates(dsh.options.local), _explain)
SESSION_CHECK = Check[SessionFacts](UNCHECKED, lambda facts: _gates(gate_folder(facts)), _explain)

"""A workspace's own scripts, run only for a folder that the user named."""

from collections.abc import Callable, Iterator
from pathlib import Path

from tray_app.checks.sources import guarded
from tray_app.report import Finding, Group, Step
from tray_app.system import programs
from tray_app.system.programs import Finished
from tray_app.text import Message, msg
from tray_app.workspace import gate_results

TIME_LIMIT = 60


def _gate(
    folder: Path, script: str, arguments: list[str], judge: Callable[[Finished], Message | None]
) -> Iterator[Finding]:
    path, node = folder / "tools" / script, programs.find("node")
    if not path.is_file():
        yield Finding("gate-missing", Group.SKIPPED, msg("The gate {path} does not exist", path=path), subject=script)
    elif node is None:
        text = msg("The gate {script} needs Node, which was not found", script=script)
        yield Finding("gate-missing", Group.SKIPPED, text, subject=script)
    elif complaint := judge(programs.run([node, str(path), *arguments], TIME_LIMIT, cwd=folder)):
        text = msg("The gate {script} did not pass: {why}", script=script, why=complaint)
        yield Finding("gate-failed", Group.GLANCE, text, Step(("node", str(path), *arguments)), subject=script)
    else:
        yield Finding("gate-passed", Group.FINE, msg("The gate {script} passed", script=script), subject=script)


def check(folder: Path | None) -> Iterator[Finding]:
    if folder is None:
        return
    for script, arguments, judge in (
        ("rules-lock.mjs", ["status"], gate_results.held_lock),
        ("hygiene-structure.mjs", [str(folder), "--depth", "1", "--json"], gate_results.misplaced_files),
        ("rules-audit.js", [], gate_results.failed_audit),
    ):
        yield from guarded(
            "gate", msg("The gate {script}", script=script), _gate(folder, script, arguments, judge), script
        )

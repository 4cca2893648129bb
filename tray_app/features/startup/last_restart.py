"""Reports how the last restart by dsh-plugin-restart went."""

from collections.abc import Iterator

from tray_app.dsh import home
from tray_app.dsh.facts import DshFacts
from tray_app.engine.checks import Check
from tray_app.engine.facts import Files, fact
from tray_app.engine.jobs import attempt
from tray_app.features.startup.facts import restart_folder
from tray_app.model.details import LastRestartDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Weight, unchecked
from tray_app.model.pages import OpenPath
from tray_app.model.shell import show_file
from tray_app.model.text import Ago, msg

FAILED = Kind(
    "last-restart-failed",
    Group.MUST,
    msg("The last restart did not bring DSH back ({phase}); see {log}"),
    Weight.NEEDS_YOU,
)
WORKED = Kind("last-restart", Group.FINE, msg("The last restart worked ({when}, PID {pid})"))


@fact(files=lambda dsh: [Files(restart_folder(dsh), ("restart-result.json",))])
def _result(dsh: DshFacts) -> home.RestartResult | None:
    return home.last_restart(restart_folder(dsh))


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    result = _result(dsh)
    if result is None:
        return
    if result.ok is True and result.phase == "relaunched":
        finished = home.iso_ms(result.finished_at)
        when = Ago(finished) if finished else msg("at an unknown time")
        yield WORKED.found(when=when, pid=result.relaunched_pid or "?")
    else:
        log = restart_folder(dsh) / "restart.log"
        step = NextStep(show_file(log), OpenPath(log))
        yield FAILED.found(step=step, state=result.finished_at, phase=result.phase or "?", log=log)


LAST_RESTART_CHECK = Check(unchecked("last-restart", msg("The last restart")), _rule)


def last_restart_details(dsh: DshFacts) -> LastRestartDetails:
    last = attempt(lambda: _result(dsh), None)
    return LastRestartDetails(ok=last.ok is True, phase=last.phase) if last else LastRestartDetails()

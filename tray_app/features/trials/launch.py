"""Starting DSH on a trial."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

import psutil

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.bundles import WEB_APP
from tray_app.dsh.profile.examine import examine
from tray_app.features.trials.lifecycle import target_for
from tray_app.features.trials.records import Trial
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, done
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system import programs
from tray_app.system.files import (
    canonical,
)

PATIENCE = 120.0  # seconds for a page to be served, which on a busy machine takes far longer than usual
STAYS_UP = 2.0
WITHOUT_A_PAGE = 10.0  # after which a DSH that serves none counts as started


def start_command(trial: Trial, dsh: DshFacts) -> tuple[str, ...]:
    target = target_for(dsh, trial.dir)
    patches = (word for patch in target.patches for word in ("--patch", str(patch)))
    return (*(target.dsh or ("dsh",)), "--profile", trial.profile, *patches)


def _listens(pid: int) -> bool:
    with contextlib.suppress(psutil.Error, OSError):
        family = [process := psutil.Process(pid), *process.children(recursive=True)]
        return any(link.status == psutil.CONN_LISTEN for member in family for link in member.net_connections("tcp"))
    return False


class StartOnTrial(Action[Plan], frozen=True):
    dsh: DshFacts
    trial: Trial

    def plan(self) -> Plan:
        return Plan(title=msg("DSH is starting on the trial."), consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        dsh, trial = self.dsh.fresh(), self.trial
        # Two hosts in one home would contend for the port and the session.
        if running := [host for host in dsh.all_hosts if canonical(host.home) == canonical(trial.home)]:
            raise Refused(msg("DSH (PID {pid}) cannot switch profile while it runs; quit it first", pid=running[0].pid))
        progress.say(plan.title)
        has_page = WEB_APP in examine(target_for(dsh, trial.dir)).bundles
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}  # a pipe would break when the tray quits
        environment = {**os.environ, "DSH_HOME": trial.home}
        child = programs.start(start_command(trial, dsh), env=environment, cwd=Path.home(), **quiet)
        deadline = time.monotonic() + PATIENCE
        while has_page and child.poll() is None and not _listens(child.pid):
            if time.monotonic() > deadline:
                raise Refused(msg("DSH was started, but serves no page after {seconds} s", seconds=round(PATIENCE)))
            time.sleep(0.2)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(STAYS_UP if has_page else WITHOUT_A_PAGE)
            flag = f"--profile {trial.profile}"
            raise Refused(
                msg("DSH ended as soon as it started. To see why, start it in a terminal with {flag}", flag=flag)
            )
        return done(msg("DSH is running on the trial. To end it, choose “Quit DSH”."))

import json
import signal
import subprocess
import sys
import time

import psutil
import pytest
from msgspec.structs import replace

from tests.support import places
from tests.support.places import until
from tray_app.dsh.facts import DshFacts
from tray_app.features.leftovers.finder import leftovers
from tray_app.features.leftovers.stop import StopLeftover
from tray_app.model.actions import Progress


@pytest.fixture
def leftover(spawn, home):
    def start(stubborn=False, **markers):
        code = (
            f"import signal, time; {'signal.signal(15, signal.SIG_IGN);' * stubborn} print(flush=True); time.sleep(120)"
        )
        env = {"DSH_SESSION_ID": "session-1", "DSH_SHELL": "1", "DSH_HOME": str(home), **markers}
        child = spawn(getattr(sys, "_base_executable", sys.executable), "-c", code, env=env, stdout=subprocess.PIPE)
        child.stdout.readline()
        return child

    return start


@places.posix_only
def test_a_bulk_stop_terminates_then_kills_and_spares_what_is_the_users(closeout, leftover, spawn, tmp_path):
    polite, stubborn, users = leftover(), leftover(stubborn=True), leftover(DSH_SHELL="")
    elsewhere, unmarked = leftover(DSH_HOME=str(tmp_path / "other")), spawn("sleep", "60")
    results = closeout("leftovers", "stop", "--all")["results"]
    assert {result["id"]: result["outcome"] for result in results} == {polite.pid: "stopped", stubborn.pid: "killed"}
    named = closeout("leftovers", "stop", unmarked.pid, elsewhere.pid, polite.pid if polite.wait() else 0, users.pid)
    assert [result["outcome"] for result in named["results"]] == ["refused", "refused", "gone", "stopped"]
    assert unmarked.poll() is elsewhere.poll() is None


def test_a_marked_process_is_listed_and_stopped(closeout, leftover):
    child = leftover()
    assert [(found["pid"], found["session"]) for found in closeout("app")["leftovers"]] == [(child.pid, "session-1")]
    assert closeout("leftovers", "stop", child.pid).code == 0 and child.wait(5) is not None


@places.linux_only
def test_a_program_with_a_window_and_closeout_itself_are_never_in_a_bulk_stop(closeout, spawn, home):
    markers = {"DSH_SESSION_ID": "session-1", "DSH_SHELL": "1"}
    editor = spawn(
        sys.executable,
        "-c",
        "import PySide6.QtGui, time; print(flush=True); time.sleep(60)",
        env=markers,
        stdout=subprocess.PIPE,
    )
    tray = spawn(sys.executable, "-m", "tray_app.ui", "--login", env=markers)
    editor.stdout.readline()
    assert [(found["pid"], found["bulk"]) for found in closeout("leftovers")["leftovers"]] == [(editor.pid, False)]
    assert closeout("leftovers", "stop", "--all")["results"] == [] and editor.poll() is tray.poll() is None


@places.posix_only
def test_a_child_without_markers_is_known_by_remembered_ancestry(closeout, spawn, home):
    parent = spawn(
        "sh",
        "-c",
        "env -i sleep 60 & echo $!; wait",
        env={"DSH_SESSION_ID": "s", "DSH_SHELL": "1"},
        stdout=subprocess.PIPE,
    )
    child = psutil.Process(int(parent.stdout.readline()))
    until(lambda: child.name() == "sleep")
    (tray := DshFacts()).readers.table.shares_ancestry = True
    assert leftovers(tray)[0].members == (parent.pid, child.pid)
    parent.kill()
    parent.wait()
    assert closeout("leftovers", "stop", "--all")["results"][0]["id"] == child.pid


def test_a_reused_pid_is_never_signalled(leftover):
    child = leftover()
    [found] = leftovers(DshFacts())
    earlier_owner = replace(found, started_at=found.started_at - 60_000)
    action = StopLeftover(DshFacts(), earlier_owner, True)
    assert action.run(action.plan(), Progress()).outcome == "gone" and child.poll() is None


@places.posix_only
@pytest.mark.parametrize(("interrupts", "outcome"), [(1, "killed"), (2, "failed")])
def test_ctrl_c_in_the_command_still_gives_an_outcome_for_every_target(interrupts, outcome, leftover, spawn):
    polite, stubborn = leftover(), leftover(stubborn=True)
    command = spawn(*places.CLOSEOUT, "leftovers", "stop", polite.pid, stubborn.pid, "--json", stdout=subprocess.PIPE)
    polite.wait(30)
    for _ in range(interrupts):
        time.sleep(0.2)
        command.send_signal(signal.SIGINT)
    assert [result["outcome"] for result in json.loads(command.communicate(timeout=30)[0])["results"]] == [
        "stopped",
        outcome,
    ]

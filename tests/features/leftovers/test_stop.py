import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from msgspec.structs import replace

from tests.support import places
from tests.support.logs import Log
from tests.support.places import until
from tray_app.dsh.facts import DshFacts
from tray_app.features.leftovers.finder import running_leftovers
from tray_app.features.leftovers.stop import StopLeftover
from tray_app.model.actions import Progress
from tray_app.system.processes import is_alive


@pytest.fixture
def leftover(spawn, home):
    def start(stubborn=False, **markers):
        code = (
            f"import signal, time; {'signal.signal(15, signal.SIG_IGN);' * stubborn} print(flush=True); time.sleep(120)"
        )
        env = {"DSH_SESSION_ID": "session-1", "DSH_SHELL": "1", "DSH_HOME": str(home), **markers}
        python = getattr(sys, "_base_executable", sys.executable)
        own_console = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        child = spawn(python, "-c", code, env=env, stdout=subprocess.PIPE, creationflags=own_console)
        child.stdout.readline()
        return child

    return start


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("tray_app.features.leftovers.stop.PATIENCE", 0.5)


@places.posix_only
def test_a_process_that_needs_seconds_to_write_its_data_gets_them(closeout, spawn, tmp_path, home):
    script = "trap 'sleep 3; echo flushed > data; exit' TERM; echo; while :; do read -t 0.1; done"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    database = spawn("bash", "-c", script, env={"DSH_SESSION_ID": "s", "DSH_SHELL": "1"}, **pipes)
    database.stdout.readline()
    [result] = closeout("leftovers", "stop", database.pid)["results"]
    assert result["outcome"] == "stopped"
    assert (tmp_path / "data").read_text() == "flushed\n"


@places.posix_only
@pytest.mark.parametrize(
    ("flags", "typing", "outcome"),
    [([], None, "failed"), (["--yes"], ["y"], "failed"), ([], ["n"], "failed"), ([], ["y"], "killed")],
)
def test_a_kill_needs_a_second_yes(flags, typing, outcome, closeout, leftover, impatient):
    stubborn = leftover(stubborn=True)
    answer = closeout("leftovers", "stop", stubborn.pid, *flags, typing=typing)
    assert [result["outcome"] for result in answer["results"]] == [outcome]
    assert answer.code == (outcome == "failed")
    assert (stubborn.poll() is None) == (outcome == "failed")


@places.windows_only
@pytest.mark.parametrize("has_own_console", [True, False])
def test_ctrl_c_is_only_pressed_in_a_console_that_nobody_else_uses(has_own_console, closeout, spawn, tmp_path):
    code = "import signal, time; signal.signal(signal.SIGINT, lambda *_: exit(7)); print(flush=True)\n"
    code += "while True: time.sleep(0.1)"
    options = {"stdout": subprocess.PIPE, "creationflags": subprocess.CREATE_NO_WINDOW * has_own_console}
    server = spawn(sys._base_executable, "-c", code, env={"DSH_SESSION_ID": "s", "DSH_SHELL": "1"}, **options)
    server.stdout.readline()
    [result] = closeout("leftovers", "stop", server.pid)["results"]
    assert (result["outcome"], server.poll()) == (("stopped", 7) if has_own_console else ("failed", None))


def test_a_process_that_cannot_be_asked_is_only_killed_with_force(closeout, leftover, monkeypatch):
    monkeypatch.setattr("tray_app.features.leftovers.stop.ask_to_end", lambda _: False)
    child = leftover()
    assert closeout("leftovers", "stop", "--all", "--yes").code == 1
    assert child.poll() is None
    assert closeout("leftovers", "stop", "--all", "--force")["results"][0]["outcome"] == "killed"


@pytest.fixture
def tmux(tmp_path, stack):
    """Opens a session that runs a job, and returns the job's PID."""
    command = [places.program("tmux"), "-f", os.devnull, "-S", str(tmp_path / "t")]
    stack.callback(subprocess.run, [*command, "kill-server"], capture_output=True)

    def new_session(**markers):
        words = [*command, "new-session", "-d", "-P", "-F", "#{pane_pid}", "exec sleep 120"]
        return int(subprocess.run(words, env=os.environ | markers, capture_output=True, check=True).stdout)

    return new_session


@places.posix_only
def test_a_tmux_server_with_the_users_own_session_is_never_one_target(closeout, tmux, home):
    agents = tmux(DSH_SESSION_ID="s", DSH_SHELL="1")
    users = tmux()
    assert closeout("leftovers", "stop", "--all")["results"] == []
    assert closeout("leftovers", "stop", psutil.Process(agents).ppid())["results"][0]["outcome"] == "refused"
    assert closeout("leftovers", "stop", agents)["results"][0]["outcome"] == "stopped"
    assert is_alive(psutil.Process(users))


@places.posix_only
def test_a_job_in_the_users_tmux_server_is_named(closeout, tmux, home, workspace):
    users = tmux()
    time.sleep(2.2)
    agents = tmux()
    log = Log(home, workspace).shell("tmux new-session -d 'npm run dev'").end()
    [found] = closeout("leftovers")["leftovers"]
    assert (found["pid"], found["session"], found["bulk"]) == (agents, log.id, False)
    assert closeout("leftovers", "stop", agents)["results"][0]["outcome"] == "stopped"
    assert is_alive(psutil.Process(users))


@places.posix_only
def test_a_forced_bulk_stop_asks_then_kills_and_spares_what_is_the_users(
    closeout, leftover, spawn, tmp_path, impatient
):
    polite = leftover()
    stubborn = leftover(stubborn=True)
    users = leftover(DSH_SHELL="")
    elsewhere = leftover(DSH_HOME=str(tmp_path / "other"))
    unmarked = spawn("sleep", "60")
    results = closeout("leftovers", "stop", "--all", "--force")["results"]
    assert {result["id"]: result["outcome"] for result in results} == {polite.pid: "stopped", stubborn.pid: "killed"}
    named = closeout("leftovers", "stop", unmarked.pid, elsewhere.pid, polite.pid if polite.wait() else 0, users.pid)
    assert [result["outcome"] for result in named["results"]] == ["refused", "refused", "gone", "stopped"]
    assert unmarked.poll() is elsewhere.poll() is None


def test_a_marked_process_is_listed_and_stopped(closeout, leftover):
    child = leftover()
    assert [(found["pid"], found["session"]) for found in closeout("app")["leftovers"]] == [(child.pid, "session-1")]
    assert closeout("leftovers", "stop", child.pid, "--force").code == 0
    assert child.wait(5) is not None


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
    assert closeout("leftovers", "stop", "--all")["results"] == []
    assert editor.poll() is tray.poll() is None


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
    assert running_leftovers(tray)[0].members == (parent.pid, child.pid)
    parent.kill()
    parent.wait()
    assert closeout("leftovers", "stop", "--all")["results"][0]["id"] == child.pid


def test_a_reused_pid_is_never_signalled(leftover):
    child = leftover()
    [found] = running_leftovers(DshFacts())
    earlier_owner = replace(found, started_at=found.started_at - 60_000)
    action = StopLeftover(DshFacts(), earlier_owner, True)
    assert action.run(action.plan(), Progress()).outcome == "gone"
    assert child.poll() is None


@places.posix_only
def test_ctrl_c_in_the_command_kills_nothing_and_gives_an_outcome_for_every_target(leftover, spawn):
    polite = leftover()
    stubborn = leftover(stubborn=True)
    words = ("leftovers", "stop", polite.pid, stubborn.pid, "--force", "--json")
    command = spawn(*places.CLOSEOUT, *words, stdout=subprocess.PIPE)
    polite.wait(30)
    time.sleep(0.2)
    command.send_signal(signal.SIGINT)
    results = json.loads(command.communicate(timeout=30)[0])["results"]
    assert [result["outcome"] for result in results] == ["stopped", "failed"]
    assert stubborn.poll() is None

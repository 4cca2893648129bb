"""What differs on Windows, with DSH's own Windows build."""

import time

import psutil
import pytest

from tests.support import places, profile_states, repos
from tests.support.commands import detached_server, is_served, job, server, shell
from tests.support.mock_model import OTHERS, Reply, call
from tests.support.places import until
from tests.support.web_host import free_port
from tests.support.work_scenes import write
from tray_app.dsh.facts import DshFacts
from tray_app.features.setup import companion_files

pytestmark = [places.windows_only, pytest.mark.journey, pytest.mark.timeout(400)]


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "我的 项目").mkdir()
    return tmp_path.resolve() / "我的 项目"


@pytest.fixture
def dsh(web, home):
    companion_files.install(home)
    return web()


def test_a_server_is_said_to_end_with_dsh_and_does(dsh, closeout):
    dsh.turn(shell(detached_server(free_port())), Reply("Serving."))
    [found] = until(lambda: closeout("leftovers")["leftovers"])
    assert {"leftover", "ends-with-dsh"} & set(closeout("app").ids()) == {"ends-with-dsh"}
    assert closeout("leftovers", "keep", found["pid"]).code == 1
    assert "ends with DSH" in "".join(closeout("end-day", "--dry-run")["plan"])
    assert closeout("end-day", "--when-idle", "--yes").code == 0
    until(lambda: not psutil.pid_exists(found["pid"]))


def test_a_job_a_subagent_and_a_workflow_are_no_hosts(dsh, model, closeout):
    model.queue(OTHERS, Reply(hang=True), Reply(hang=True))
    job = shell("sleep 200", run_in_background=True)
    dsh.turn(job, call("subagent", description="Think", prompt="Think"), Reply("Begun."))
    until(model.hanging.is_set)
    model.hanging.clear()
    dsh.turn(call("workflow", script="return await agent('Think')", meta={"name": "think", "description": "Think"}))
    until(model.hanging.is_set, 90)
    family = {process.pid for process in psutil.Process(dsh.pid).children(recursive=True)}
    assert [host.launch.profile for host in DshFacts().all_hosts if host.pid in family] == ["web"]
    assert closeout("app").ids("must") == []


def test_a_rename_is_saved_and_a_session_is_deleted_and_restored(dsh, workspace, home, closeout):
    repos.make(workspace)
    time.sleep(1)
    session = dsh.turn(shell("Rename-Item main.py App.py"), write("报告\\Q4 Report.md"), Reply("Renamed."))
    until(lambda: "turn-running" not in closeout("app").ids())
    answer = closeout("--session", session, "--cwd-from-session")
    assert answer["verdict"] == "no-delete"
    assert all(name in str(answer["findings"]) for name in ("App.py", "Q4 Report.md"))
    assert closeout("save", "--session", session, "--cwd", workspace, "--push", "--with-doubt", "--yes").code == 0
    assert repos.everything_in(repos.remote_of(workspace))[0] == {"main.py", "App.py", "报告/Q4 Report.md"}
    assert closeout("end-day", "--yes").code == 0
    before = places.tree(home / "sessions")
    assert closeout("sessions", "delete", session, "--yes").code == 0
    assert places.tree(home / "sessions") != before
    assert closeout("sessions", "restore", session, "--yes").code == 0
    assert places.tree(home / "sessions") == before


def test_a_document_that_is_open_is_saved_and_keeps_a_bring_back_from_starting(dsh, workspace, closeout):
    dsh.turn(write("a.docx", "first"), write("b.docx", "first"), Reply("Written."))
    with (workspace / "b.docx").open("r+") as document:
        assert closeout("end-day", "--when-idle", "--yes").code == 0
        (workspace / "a.docx").unlink()
        document.write("later")
        document.flush()
        answer = closeout("saved", "bring-back", closeout("saved")["saved"][0]["id"], "a.docx", "b.docx", "--yes")
    assert (answer.code, places.tree(workspace)) == (1, {"b.docx": b"later"})
    assert "b.docx is read-only, or is open in another program" in answer["results"][0]["text"]


def test_a_broken_start_names_its_plugin(home, closeout):
    profile_states.build("stock", home).install(body="process.exit(1)")
    answer = closeout("profile", "rehearse", "--dsh", places.dsh(), "--yes")
    assert (answer["profile"]["outcome"], answer["profile"]["culprits"]) == ("fails", ["dsh-demo"])


def test_a_ctrl_c_on_node_is_held_for_a_turn_and_the_popup_says_that_it_has_ended_the_jobs(desktop, web, home):
    companion_files.install(home)
    screen = desktop()
    host = web(on_windows_node=True)
    screen.start_tray()
    port = free_port()
    host.turn(job(server(port)), Reply(hang=True))
    until(lambda: "jobs-running" in screen.screen["findings"] and is_served(port))
    host.ctrl_c()
    until(lambda: "Quit DSH? " in screen.text() and "already ended DSH's running commands" in screen.text())
    screen.screenshot("held")
    until(lambda: not is_served(port))
    screen.click("Not now")
    until(lambda: not screen.text() and "this Ctrl+C was cancelled" in host.output)
    host.ctrl_c()
    screen.click("^Quit DSH$")
    assert host.process.wait(30) == 130

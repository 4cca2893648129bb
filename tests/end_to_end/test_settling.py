"""From a warning to done, on real DSH."""

import json
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.support import places, profile_states, repos
from tests.support.commands import shell
from tests.support.mock_model import OTHERS, Reply, call
from tests.support.places import until
from tests.support.repos import git
from tests.support.web_host import free_port
from tests.support.work_scenes import write
from tray_app.dsh.facts import DshFacts
from tray_app.engine import settings
from tray_app.features import startup
from tray_app.features.setup import companion_files
from tray_app.system import folders


@pytest.fixture
def dsh(web, home, stack):
    def start(release=places.NEWEST, with_companion=True, **options):
        if with_companion:
            companion_files.install(home)
        # Also one that Closeout has started.
        stack.callback(subprocess.run, [*places.CLOSEOUT, "quit", "--yes", "--force"], capture_output=True, timeout=99)
        return web(release, **options)

    return start


def busy(host, seconds=100):
    session = host.turn(Reply("first words", calls=shell(f"echo 1 > began; sleep {seconds}; echo 1 > ended").calls))
    until((host.cwd / "began").exists)
    time.sleep(0.5)  # DSH writes its log up to 200 ms late
    return session


def prompts(model, session):
    return json.dumps(model.last_request[session]).count("in the middle of your last turn")


@pytest.mark.journey
@pytest.mark.long
def test_a_days_end(dsh, watch, workspace, tmp_path, model, closeout):
    for folder in (workspace, tmp_path.resolve() / "site"):
        git(repos.make(folder), "config", "user.name", "Test")
        git(folder, "config", "user.email", "test@example.invalid")
    (workspace / "handoffs").mkdir()
    (workspace / "staged.txt").write_text("the user's")
    git(workspace, "add", "staged.txt")
    host = dsh()
    _ = watch()
    saver = host.turn(write("new.txt"), shell("cd ../site && echo more >> main.py"), Reply("first words"))
    long = host.turn(Reply(calls=[("get_goal", {})] * 301), Reply("Done."))
    other = host.turn(write("other.txt"), Reply("Done."))

    def verdict(session):
        return closeout("--session", session, "--cwd-from-session")["verdict"]

    until(lambda: [verdict(it) for it in (saver, long, other)] == ["no-delete", "write-handoff", "no-delete"])
    before = [git(workspace, *words) for words in (("rev-parse", "HEAD"), ("ls-files", "-s"), ("diff",))]
    saved = closeout("save", "--session", saver, "--push", "--yes")["saved"]
    assert [entry["files"] for entry in saved] == [["new.txt"], ["main.py"]]
    assert verdict(saver) == "safe"
    assert before == [git(workspace, *words) for words in (("rev-parse", "HEAD"), ("ls-files", "-s"), ("diff",))]
    assert git(workspace, "ls-tree", "--name-only", f"origin/{saved[0]['branch']}").split() == [b"main.py", b"new.txt"]

    path = closeout("handoff", "--session", long, "--cwd-from-session")["document"]["path"]
    assert verdict(long) == "write-handoff"
    model.queue(
        long, call("read", file_path=path), write(path, f"> 原会话：{long}\n\nAll globbed.\n"), Reply("Filled.")
    )
    assert closeout("handoff", "--by-agent", "--session", long, "--yes")["asked"]
    until(lambda: verdict(long) == "safe" and not model.queues[long])

    assert closeout("sessions", "delete", saver, "--yes").code == 1  # it is loaded
    assert closeout("quit", "--when-idle", "--yes").code == 0
    results = closeout("sessions", "delete", saver, long, other, "--yes")["results"]
    assert {it["id"]: it["outcome"] for it in results} == {saver: "done", long: "done", other: "refused"}
    assert closeout("sessions", "restore", saver, "--yes").code == 0
    dsh().turn(Reply("Again."), session=saver)
    assert "first words" in json.dumps(model.last_request[saver])


def test_a_sandboxed_agent_fills_a_handoff_that_lies_outside_its_workspace(dsh, model, home, workspace, closeout):
    def answer():
        asked = until(lambda: re.search(r"whole text to (\S+)\.", json.dumps(model.last_request[session])))
        model.queue(session, write(asked[1], f"> 原会话：{session}\n\nFilled.\n"), Reply("Done."))

    session = dsh(DSH_PERMISSION_MODE="workspace-write").turn(Reply("Done."))
    time.sleep(0.5)
    model.queue(session, Reply(calls=[("glob", {"pattern": f"{n}"}) for n in range(100)]))
    threading.Thread(target=answer, daemon=True).start()
    path = Path(closeout("handoff", "--by-agent", "--session", session, "--yes")["path"])
    assert path.is_relative_to(home)
    assert "Filled." in path.read_text("utf-8")
    assert not list(workspace.iterdir())


@pytest.mark.parametrize("route", ["in place", "without execve"])
@pytest.mark.journey(route="in place")
def test_a_restart_brings_dsh_back_and_the_turn_carries_on_once(route, any_release, dsh, home, model, closeout):
    if route == "without execve":
        profile_states.build("stock", home).install(body="delete process.execve")
    host = dsh(any_release)
    session = busy(host)
    model.queue(session, Reply("Carried on."))
    answer = closeout("restart", "--resume", "--yes")
    assert [result["outcome"] for result in answer["results"]] == ["done", "done"], answer
    until(lambda: not model.queues[session])
    assert host.is_running is (route == "in place" and sys.platform != "win32")
    assert host.output.count("dsh web: http") == (1 if sys.platform == "win32" else 2)  # There it gets a new console.
    assert "no-companion" not in closeout("app").ids()
    assert "first words" in json.dumps(model.last_request[session])
    assert closeout("resume", session, "--yes").code == 1
    assert prompts(model, session) == 1
    assert b"mock" not in b"".join(filter(None, places.tree(folders.data()).values()))


def test_a_restart_is_refused_with_a_broken_patch_and_the_agent_can_be_asked_to_mend_it(
    any_release, dsh, home, model, closeout
):
    host = dsh(any_release)
    patch = home / "profiles" / "web" / "cordis.patch.yml"
    patch.write_text("- id: 'open\n")
    answer = closeout("restart", "--yes")
    assert answer.code == 1
    assert "was not restarted" in answer["results"][0]["text"]
    assert host.is_running
    model.queue(OTHERS, call("read", file_path=str(patch)), write(str(patch), "[]\n"), Reply("Mended."))
    assert closeout("profile", "mend", "--yes")["asked"]
    until(lambda: closeout("profile", "check")["profile"]["ok"])


def test_a_restart_goes_to_another_profile_and_back_on_the_same_port(dsh, home, closeout):
    profile_states.Case(home, "other").create()
    host = dsh()
    for name in ("other", "web"):
        assert closeout("restart", "--profile", name, "--yes").code == 0
        assert closeout("app")["profile"]["dir"] == str(home / "profiles" / name)
        host.turn(Reply("Still here."))


@pytest.mark.parametrize("with_companion", [True, False])
def test_quit_when_idle_lets_a_turn_and_a_queued_prompt_finish(with_companion, dsh, workspace, model, closeout):
    host = dsh(with_companion=with_companion)
    session = busy(host, 4)
    model.queue(session, Reply("Done."), shell("sleep 2; touch queued"), Reply("Done."))
    host.prompt(session, "And this")
    assert closeout("quit", "--when-idle", "--yes").code == 0
    assert host.process.wait(5) == 0
    assert (workspace / "ended").exists()
    assert (workspace / "queued").exists()
    assert not model.queues[session]


@pytest.mark.journey
def test_a_crash_is_called_one_and_its_finding_starts_dsh_and_carries_on(dsh, watch, model, closeout, monkeypatch):
    host = dsh()
    tray = watch()
    session = busy(host)
    model.queue(session, Reply("Carried on."))
    tray.finds("turn-running")
    host.kill()
    assert str(until(lambda: tray.notices)[0].title) == "DSH has crashed"
    answer = closeout("--session", session, "--cwd-from-session")
    assert "when DSH crashed" in answer.one("turn-cut")["text"]
    assert "delete" not in answer["verdictText"]
    for name, value in {
        "DEEPSEEK_BASE_URL": model.url,
        "DEEPSEEK_API_KEY": "mock",
        "DSH_TELEMETRY_DISABLED": "1",
    }.items():
        monkeypatch.setenv(name, value)
    opened = []
    monkeypatch.setattr("tray_app.system.programs.open_in_browser", opened.append)
    assert closeout("start", "--yes").code == 0
    assert opened[0].startswith(f"{host.url}/?token=")
    assert "when DSH crashed" in closeout("app").one("turn-cut")["text"]
    closeout("quit", "--yes")
    assert closeout("settle", "turn-cut", "--yes").code == 0
    until(lambda: prompts(model, session) == 1 and "turn-cut" not in closeout("app").ids())


def test_a_job_has_its_description_and_is_stopped_singly(release, dsh, closeout):
    jobs = (
        call("bash", command=f"sleep 9{n}", description=f"Job {n} token={n}x", run_in_background=True) for n in (1, 2)
    )
    dsh(release).turn(*jobs, Reply("Started."))
    first, second = closeout("jobs")["jobs"]
    assert first["description"] == "Job 1 token=***"
    assert abs(first["startedAt"] / 1000 - time.time()) < 100
    assert closeout("jobs", "stop", first["id"], "--yes").code == 0
    assert closeout("jobs")["jobs"] == [second]


def test_a_leftover_waits_for_its_turn_to_end_and_can_be_meant_to_stay(dsh, watch, workspace, closeout):
    host = dsh()
    tray = watch()
    port = free_port()
    server = f"setsid {sys.executable} -m http.server --bind 127.0.0.1 {port} > /dev/null 2>&1 &"
    host.turn(shell(server), shell("until [ -e go ]; do sleep 0.1; done"))
    until(lambda: f"port {port}" in str(tray.finds("leftover")[0].text))
    assert tray.notices == []
    assert tray.state.badge == ("plain", 0)
    (workspace / "go").touch()
    until(lambda: tray.state.badge == ("number", 1))
    assert tray.notices == []  # While DSH runs, the server may still be in use.
    [found] = closeout("leftovers")["leftovers"]
    assert found["cwd"] == str(workspace)
    assert closeout("leftovers", "keep", found["pid"]).code == 0
    assert settings.load_or_defaults().meant_to_stay == (f"{workspace}:{port}",)
    assert tray.shows("plain")
    assert closeout("leftovers", "stop", "--all")["results"] == []


@pytest.mark.parametrize("with_companion", [True, False])
def test_a_restart_brings_back_a_dsh_whose_folder_is_gone(with_companion, dsh, workspace, closeout):
    host = dsh(with_companion=with_companion)
    workspace.rmdir()
    assert "The folder that DSH was started in is gone." in closeout.text("restart", "--dry-run").out
    assert closeout("restart", "--yes").code == 0
    [new] = DshFacts().hosts
    assert new.pid != host.pid
    assert new.cwd == Path.home()


def test_a_turn_that_begins_during_the_rehearsal_is_not_cut_off_unasked(dsh, closeout, monkeypatch):
    def rehearse_while_a_turn_begins(*arguments):
        result = rehearse(*arguments)
        busy(host)
        return result

    host = dsh()
    rehearse = startup.RequireStartable.run
    monkeypatch.setattr(startup.RequireStartable, "run", rehearse_while_a_turn_begins)
    printed = closeout.text("restart", "--yes")
    assert printed.code == 1
    assert "will be interrupted" in printed.out.partition("The plan has changed")[2]
    assert host.output.count("dsh web: http") == 1
    assert "turn-running" in closeout("app").ids()


def test_of_two_restarts_at_once_one_is_refused(dsh, spawn, closeout):
    dsh(with_companion=False)
    restarts = [spawn(*places.CLOSEOUT, "restart", "--yes", "--force", stdout=subprocess.PIPE) for _ in range(2)]
    printed = b"".join(restart.communicate(timeout=120)[0] for restart in restarts)
    assert sorted(restart.returncode for restart in restarts) == [0, 1]
    assert b"still running" not in printed
    assert len(DshFacts().hosts) == 1

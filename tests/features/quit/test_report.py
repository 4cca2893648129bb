import json
import os
import socket
import subprocess
import sys
import time

import psutil
import pytest

from tests.support import places, profile_states
from tests.support.logs import Log, archive, now
from tray_app.dsh.facts import DshFacts
from tray_app.engine import settings
from tray_app.features.agent_windows import daemon
from tray_app.features.app_report.report import check_app


def marker(home, name, content):
    (home / "dsh-plugin-restart").mkdir(exist_ok=True)
    (home / "dsh-plugin-restart" / name).write_text(content if isinstance(content, str) else json.dumps(content))


def test_with_no_dsh_the_report_says_where_it_looked_and_has_every_key(closeout, tmp_path):
    answer = closeout("app", "--strict")
    assert (answer.code, answer["verdict"], answer["scope"], answer["complete"]) == (0, "safe-exit", "app", True)
    assert str(tmp_path / "dsh" / "sessions") in answer.one("no-sessions")["text"]
    assert answer["sessions"] == {"total": 0, "recent": 0, "open": 0, "scanned": 0}
    assert (answer["profile"], answer["lastRestart"]) == ({"dir": None, "ok": None}, {"ok": None, "phase": None})
    assert (answer["pendingRestart"], answer["agentWindows"], answer["leftovers"], answer["trials"]) == (
        False,
        [],
        [],
        [],
    )
    assert not (tmp_path / "dsh").exists()


def test_unfinished_means_long_top_level_unarchived_and_among_the_newest(closeout, home):
    long = Log(home, minutes_ago=30, title="Long").calls(50).end("error")
    Log(home, minutes_ago=31, title="Killed").end().add("turn/start").calls(50)
    Log(home, minutes_ago=32).calls(49).end("aborted")
    Log(home, minutes_ago=33, parent=long).calls(50).end("error")
    archive(home, Log(home, minutes_ago=34).calls(50).end("aborted").id)
    Log(home, minutes_ago=2, title="Fresh").end()
    answer = closeout("app", "--strict")
    assert (answer.code, answer["verdictText"]) == (1, "2 things need you before you quit")
    assert [item["text"].split("”")[0] for item in answer["glance"]] == ["“Long", "“Killed"]
    assert answer["sessions"] == {"total": 6, "recent": 1, "open": 2, "scanned": 6}
    assert closeout("app", "--max-sessions", 2, "--recent-minutes", 1)["sessions"] == {
        "total": 6,
        "recent": 0,
        "open": 1,
        "scanned": 2,
    }
    assert closeout("app", "--min-calls", 49, "--cn")["verdictText"] == "退出前有 3 件事需要你处理"


def test_a_turn_runs_only_if_a_host_can_have_begun_it(closeout, home, host, tmp_path):
    Log(home, minutes_ago=5, title="Old")
    mine = host()
    other = host(DSH_HOME=str(tmp_path / "other"))
    Log(home, title="New")
    answer = closeout("app")
    assert "“New”" in answer.one("turn-running")["text"]
    assert "“Old”" in answer.one("turn-cut")["text"]
    assert {mine.pid, other.pid} <= {process["pid"] for process in answer["processes"]}
    assert "no-companion" in answer.ids("skipped")
    assert any(f"PID {other.pid} uses another home" in line for line in answer["skipped"])


def test_a_pending_restart_lapses_once_a_later_host_runs(closeout, home, host, spawn):
    gone = spawn(sys.executable, "-c", "")
    gone.wait()
    pending = {"dismissedAt": None, "source": "install", "atMs": now() - 120_000, "count": 2, "pid": gone.pid}
    marker(home, "pending-restart.json", pending)
    assert closeout("app").one("pending-restart")["text"].endswith(f"install · 2 min ago · ×2 · PID {gone.pid}")
    host()
    assert closeout("app")["pendingRestart"] is False
    marker(home, "pending-restart.json", pending | {"pid": os.getpid(), "atMs": now()})
    assert closeout("app")["pendingRestart"] is True
    marker(home, "pending-restart.json", pending | {"dismissedAt": "2026-01-01T00:00:00Z"})
    assert closeout("app")["pendingRestart"] is False


@pytest.mark.parametrize(("phase", "verdict"), [("relaunched", "safe-exit"), ("relaunched-no-window", "no-exit")])
def test_only_a_restart_that_brought_a_window_back_is_fine(phase, verdict, closeout, home):
    marker(home, "restart-result.json", {"ok": True, "phase": phase})
    answer = closeout("app")
    assert (answer["verdict"], answer["lastRestart"]) == (verdict, {"ok": True, "phase": phase})
    assert all("restart.log" in item["next"] for item in answer["must"])


def test_each_damaged_source_is_one_line_and_the_rest_still_comes(closeout, home, bsk, tmp_path):
    Log(home).path.write_bytes(bytes(100))
    Log(home, version=5).end()
    Log(home).calls(50).end("error")
    marker(home, "pending-restart.json", '{"dismissedAt": nu')
    marker(home, "restart-result.json", "[]")
    bsk.seed(bsk.journalled("abcd"))
    next(bsk.home.rglob("requests.json")).write_text("{")
    settings.path().parent.mkdir(parents=True)
    settings.path().write_text('{"dsh_hme": "~/elsewhere"}')
    before = places.tree(home), settings.path().read_bytes()
    answer = closeout("app")
    faults = {kind.removesuffix("-unchecked") for kind in answer.ids("skipped") if kind.endswith("-unchecked")}
    assert faults == {"session", "session-format", "pending-restart", "last-restart", "journal", "settings"}
    assert "dsh_hme" in answer.one("settings-unchecked")["text"]
    assert "session-unfinished" in answer.ids("glance")
    assert (answer.code, answer["complete"]) == (0, False)
    assert (
        places.tree(home),
        settings.path().read_bytes(),
    ) == before


@places.posix_only
def test_a_silent_daemon_is_not_zero_orphans(closeout, tmp_path, monkeypatch):
    monkeypatch.setattr(daemon, "READ_TIMEOUT", 0.2)
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind("silent.sock")
        silent.listen()
        profile_states.write_json(tmp_path / "bsk" / "daemon.json", {"pid": 1, "sock_path": "silent.sock"})
        answer = closeout("app")
    assert "did not answer" in answer.one("windows-unchecked")["text"]
    assert "no-windows" not in answer.ids()
    assert answer["verdictText"] == "Not known to be safe: 1 check failed"
    assert answer["verdict"] == "check-first"


def test_a_process_that_cannot_be_inspected_is_named(closeout, host, monkeypatch):
    child = host()
    real = psutil.Process.cmdline

    def denied(process):
        if process.pid == child.pid:
            raise psutil.AccessDenied
        return real(process)

    monkeypatch.setattr(psutil.Process, "cmdline", denied)
    answer = closeout("app")
    assert f"(PID {child.pid}) is DSH: access was denied" in answer.one("process-unchecked")["text"]
    assert not {"no-processes", "host-memory"} & set(answer.ids("fine"))


def test_an_unreadable_home_is_never_fine(closeout, home, monkeypatch):
    Log(home)
    real = os.scandir

    def denied(path):
        if str(path).startswith(str(home)):
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    monkeypatch.setattr(os, "scandir", denied)
    assert {"sessions-unchecked", "profile-unchecked"} <= set(closeout("app").ids("skipped"))
    assert closeout()["complete"] is False


@pytest.mark.parametrize("jump", [-400 * 86400, 400 * 86400])
def test_a_clock_that_jumps_hides_no_running_turn(jump, home, host, monkeypatch):
    host()
    Log(home)
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + jump)
    report = check_app(DshFacts())
    assert [finding.id for finding in report.reasons_to_ask()] == ["turn-running"]
    assert not report.faults


def test_a_profile_is_not_judged_while_pnpm_is_at_work_in_it(closeout, home, spawn, tmp_path):
    case = profile_states.build("manifest_truncated", home)
    (tmp_path / "pnpm.cjs").write_text("console.log('up'); setTimeout(() => {}, 60000)")
    pnpm = spawn(places.program("node"), tmp_path / "pnpm.cjs", "add", "x", cwd=case.dir, stdout=subprocess.PIPE)
    pnpm.stdout.readline()
    assert closeout("app").ids("must", "glance") == ["profile-installing"]
    pnpm.kill()
    pnpm.wait()
    assert closeout("app")["verdict"] == "no-exit"


@pytest.mark.skipif(sys.platform == "darwin", reason="there the real desktop app would be asked to quit")
def test_a_desktop_apps_host_is_never_signalled_and_the_user_is_told_what_to_do(closeout, home, spawn, tmp_path):
    script = tmp_path / "dsh-desktop-host/lib/index.js"
    profile_states.write(script, "console.log(1); setTimeout(() => {}, 60000)")
    child = spawn(
        places.program("node"),
        "--expose-internals",
        script,
        "runtime",
        home / "profiles/desktop",
        stdout=subprocess.PIPE,
    )
    child.stdout.readline()
    [result] = closeout("quit", "--yes", "--force")["results"]
    assert result["outcome"] == "refused"
    assert "own menu" in result["text"]
    assert child.poll() is None


@pytest.mark.parametrize("words", [["app"], [], ["report"], ["profile"]])
def test_strict_fails_whenever_a_check_could_not_be_made(words, closeout, home):
    case = profile_states.build("stock", home)
    log = Log(home, os.getcwd(), minutes_ago=60).end()
    assert closeout(*words, "--strict").code == 0
    log.path.write_bytes(b"damaged")
    case.patch.write_text("[" * 1000)
    answer = closeout(*words, "--strict")
    assert (answer.code, answer["complete"], answer["must"]) == (1, False, [])


@pytest.mark.parametrize("words", [["app"], []])
def test_a_dsh_with_no_sessions_yet_is_fine(words, closeout, home):
    answer = closeout(*words, "--strict")
    assert (answer.code, answer["complete"], answer.one("no-sessions")["group"]) == (0, True, "fine")
    assert not {"no-home", "handoff-unknown"} & set(answer.ids())


def test_settle_does_what_a_findings_button_does_after_a_yes(closeout, home, host):
    host()
    assert closeout("settle", "no-companion", "--dry-run")["plan"][0] == "Install the companion"
    assert closeout("settle", "no-companion").code == 1
    assert not closeout("companion")["installed"]
    assert closeout("settle", "no-companion", "--yes").code == 0
    assert closeout("companion")["installed"]
    assert "no finding has the id" in closeout("settle", "nonsense")["error"]
    assert "cannot be fixed in one step" in closeout("settle", "processes")["error"]

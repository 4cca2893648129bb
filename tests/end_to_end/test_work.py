"""Whose change it is, on real DSH."""

import signal
import sys
import time

import psutil
import pytest

from tests.support import places, repos
from tests.support.commands import program, shell
from tests.support.drive import Dsh
from tests.support.places import until
from tests.support.work_scenes import SCENES, Scene, judge, write
from tray_app.features.setup import companion_files
from tray_app.system import folders

# Without a record, these scenes come out as follows, and all others right.
UNWATCHED = {
    "script_edits_then_user_saves": "doubt",
    "subagent_runs_a_script_then_user_saves": "doubt",
    "its_job_edits_and_ends_then_the_user_saves": "doubt",
    "pushed_then_user_edits_the_file": "doubt",
    "user_pushes_it_and_goes_on": "doubt",
    "user_pushes_their_own_change_under_it": "doubt",
    "user_stashes_it": "doubt",
    "user_converts_line_endings": "doubt",
    "reverted": "doubt",
    ("two_sessions_in_one_file", "a"): "doubt",
    "user_carries_it_to_another_worktree": "doubt",
    "script_rewrites_users_change_byte_for_byte": "false alarm",
}
WATCHED = {"its_job_edits_and_ends_then_the_user_saves": "doubt"}  # The user may have been typing while the job ran.


@pytest.fixture
def scene(tmp_path, monkeypatch):
    made = Scene(tmp_path.resolve())
    for name in ("HOME", "DSH_HOME"):
        monkeypatch.setenv(name, made.env[name])
    return made


@pytest.fixture
def start(scene, model, stack, spawn):
    """Starts DSH; watched, with the companion and a tray that records."""

    def started(release=places.NEWEST, is_watched=True, **variables):
        if is_watched:
            companion_files.install(scene.home)
            scene.tray = spawn(sys.executable, "-m", "tray_app.ui")
        command = [places.dsh(release), "--profile", "sdk"]
        scene.dsh = stack.enter_context(Dsh(command, scene.home, scene.work, model, scene.env | variables))
        if is_watched:
            warm_up(scene)

    return started


def warm_up(scene):
    def is_recorded():
        scene.agent("warm-up", shell(f"cd ../warm-up && {program(sys.executable)} -V"))
        return list(folders.data().glob("work/*/*.json"))

    repos.make(scene.root / "warm-up")
    until(is_recorded, 90)


@pytest.mark.parametrize("is_watched", [True, False], ids=["watched", "unwatched"])
@pytest.mark.parametrize("name", SCENES)
@pytest.mark.journey(name="script_edits_then_user_saves", is_watched=True)
def test_a_scene_gets_its_verdict(name, is_watched, release, scene, start, closeout):
    start(release, is_watched)
    truth = SCENES[name](scene)
    time.sleep(0.5)  # DSH writes its log up to 200 ms late
    for session, expected in truth.items():
        answer = closeout("--session", f"session-{session}", "--cwd", scene.work)
        exceptions = WATCHED if is_watched else UNWATCHED
        outcome = exceptions.get(name) or exceptions.get((name, session), "right")
        assert judge(expected, answer) == outcome, answer["findings"]


def test_tools_run_on_with_the_tray_hung_or_gone_and_those_calls_are_inferred(scene, start, closeout):
    scene.repo()
    start()
    scene.tray.send_signal(signal.SIGSTOP)
    scene.agent("a", shell("sh fix.sh"))
    scene.tray.send_signal(signal.SIGCONT)
    scene.user("sed -i 1s/1/mine/ a.txt")
    answer = closeout("--session", "session-a", "--cwd", scene.work)
    assert (answer["standing"], answer.one("work-in-doubt")["details"]) == ("in-doubt", ["a.txt"])
    assert "work-inferred" in answer.ids("skipped")
    scene.agent("b", shell("echo secret-line >> b.txt"))
    scene.tray.kill()
    scene.agent("c", write("c.txt"))
    assert "work-recorded" in closeout("--session", "session-b", "--cwd", scene.work).ids()
    assert b"secret-line" not in b"".join(filter(None, places.tree(folders.data()).values()))
    assert (scene.work / "c.txt").exists()


@places.linux_only
def test_a_daemon_without_marks_is_a_leftover_that_no_bulk_stop_takes(scene, start, closeout, stack):
    start()
    scene.agent("a", shell("(env -i setsid /bin/sleep 97 > /dev/null 2>&1 & echo $! > pid); sleep 0.2"))
    daemon = psutil.Process(int((scene.work / "pid").read_text()))
    stack.callback(lambda: daemon.is_running() and daemon.kill())
    [found] = until(lambda: closeout("leftovers")["leftovers"])
    assert (found["pid"], found["session"], found["bulk"]) == (daemon.pid, "session-a", False)
    assert closeout("leftovers", "stop", "--all")["results"] == []
    assert daemon.is_running()
    assert closeout("leftovers", "stop", daemon.pid)["results"][0]["outcome"] == "stopped"

"""End the day says no more than is true, and the morning picks the work up."""

import random
import shutil
import sys
import tempfile
import time

import pytest

from tests.support import repos
from tests.support.logs import Log
from tests.support.places import until
from tests.support.repos import git, working_files
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.last_words import last_words
from tray_app.engine import settings
from tray_app.features import setup
from tray_app.features.app_report.report import check_app
from tray_app.features.saving import contents
from tray_app.features.sessions.marking import MarkForDeletion
from tray_app.features.setup import companion_files, skill
from tray_app.features.store import Store
from tray_app.git.blobs import id_of
from tray_app.model.actions import Progress, Tone
from tray_app.model.options import SaveChoices
from tray_app.model.problems import Unreadable
from tray_app.model.state import State
from tray_app.model.text import msg
from tray_app.service import Service


def is_saved(folder):
    store = Store.of(folder)
    saved = {path: blob.id for path, blob in store.files(store.newest()).items()}
    files = {name: id_of(content) for name, (content, _) in working_files(folder).items() if name != "main.py"}
    return files.items() <= saved.items()


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=pytest.mark.thorough if n < 8 else pytest.mark.slow) for n in range(60)]
)
def test_green_means_that_everything_is_saved_and_nothing_is_left(seed, home, tmp_path, spawn, monkeypatch):
    def trouble(*_):
        folder = chance.choice(folders)
        kind = chance.choice(["edit", "edit", "server", "too large", "damaged log", "no remote", "new workspace"])
        if kind == "edit":
            (folder / f"{chance.random()}.txt").write_text("by hand")
        elif kind == "server":
            servers.append(
                spawn(
                    sys.executable, "-c", "import time; time.sleep(100)", env={"DSH_SESSION_ID": "s", "DSH_SHELL": "1"}
                )
            )
        elif kind == "too large":
            (folder / "film.mov").write_bytes(bytes(1000))
        elif kind == "damaged log":
            log = Log(home, folder).write(folder / "unlogged.txt")
            log.path.write_bytes(log.path.read_bytes() + b"damage" * 9)
            damaged_logs.append(log)
        elif kind == "no remote":
            git(folder, "remote", "set-url", "origin", tmp_path / "nowhere", check=False)
        else:
            folders.append(tmp_path.resolve() / f"new-{len(folders)}")
            Log(home, folders[-1]).write(folders[-1] / "a.txt").end()

    chance = random.Random(seed)
    monkeypatch.setattr(contents, "MAX_FILE_SIZE", 999)
    folders = [repos.make(tmp_path.resolve() / "api"), tmp_path.resolve() / "thesis"]
    servers = []
    damaged_logs = []
    for folder in folders:
        Log(home, folder, minutes_ago=chance.choice([0, 5000])).write(folder / "a.txt").end()
    for _ in range(chance.randint(0, 2)):
        trouble()
    action = Service().end_day(SaveChoices(pushes=chance.random() < 0.5), when_idle=False)
    plan = action.plan().with_selection(lambda step: step.selected and chance.random() < 0.9)
    result = Service().run(action, plan, Progress(advance=lambda *_: chance.random() < 0.15 and trouble()))

    is_all_done = all(map(is_saved, folders)) and all(server.poll() is not None for server in servers)
    state = State(check_app(DshFacts()), has_read_unsaved=True)
    has_failed = not all(part.outcome.succeeded for part in result.parts)
    may_hide_a_container = damaged_logs and any(map(shutil.which, ("docker", "podman", "systemd-run")))
    assert result.outcome.succeeded == (is_all_done and not has_failed and not may_hide_a_container), result.detail
    assert is_all_done or state.tone is not Tone.GOOD


def test_nothing_is_green_before_the_unsaved_work_has_been_read(home):
    state = State(check_app(DshFacts()))
    assert (state.tone, str(state.headline)) == (Tone.NEUTRAL, "DSH is not running")


def test_the_result_is_one_row_for_each_workspace(home, workspace, closeout):
    Log(home, repos.make(workspace)).write(workspace / "a.txt").end()
    git(workspace, "remote", "set-url", "origin", workspace.with_name("nowhere"))
    printed = closeout.text("end-day", "--push", "--yes")
    headline, row = printed.out.splitlines()[-2:]
    assert (printed.code, headline) == (1, "Saved, but not pushed")
    assert row.startswith("[failed] ws: 1 file saved · not pushed")


def test_the_plan_the_result_and_the_list_count_the_same_files(home, workspace, closeout):
    Log(home, workspace).write(workspace / "a.txt").write(workspace / "b.txt").end()
    closeout("end-day", "--yes")
    (workspace / "a.txt").write_text("by hand")
    printed = closeout.text("end-day", "--yes").out
    assert "on this computer: 1 changed file" in printed
    assert "ws: 1 changed file saved" in printed
    assert closeout("saved")["saved"][0]["files"] == ["a.txt"]


def test_the_json_says_when_the_work_of_each_session_was_not_read(home, workspace, closeout, monkeypatch):
    def hang(*_):
        raise Unreadable(msg("no answer within {seconds} s", seconds=120))

    Log(home, repos.make(workspace)).write(workspace / "a.txt").end()
    monkeypatch.setattr("tray_app.features.work.unsaved._details", hang)
    assert closeout("app")["unsavedUnchecked"] == ["Unsaved work: no answer within 120 s"]


@pytest.mark.parametrize("is_a_repository", [True, False])
def test_a_workspace_stays_covered_when_its_last_session_is_deleted(is_a_repository, home, workspace, closeout):
    if is_a_repository:
        repos.make(workspace)
    log = Log(home, workspace).shell("make").end()
    assert closeout("sessions", "delete", log.id, "--yes").code == 0
    (workspace / "late.md").write_text("by hand")
    assert closeout("app")["unsavedWorkspaces"] == [{"dir": str(workspace), "count": 1}]
    assert closeout("end-day", "--push", "--yes").code == 0
    assert "late.md" in Store.of(workspace).files(Store.of(workspace).newest())


def test_it_stays_whole_when_a_session_from_elsewhere_writes_there(home, workspace, tmp_path, closeout, monkeypatch):
    monkeypatch.setattr(tempfile, "gettempdir", lambda: str(tmp_path / "user"))  # Files there are never saved.
    log = Log(home, workspace).write(workspace / "a.txt").end()
    closeout("sessions", "delete", log.id, "--yes")
    Log(home, repos.make(tmp_path / "other")).write(workspace / "x.txt").end()
    closeout("end-day", "--yes")
    assert set(Store.of(workspace).files(Store.of(workspace).newest())) == {"a.txt", "x.txt"}


def test_it_is_covered_for_a_month_and_only_for_its_own_home(home, workspace, tmp_path, closeout, monkeypatch):
    log = Log(home, workspace).shell("make").end()
    closeout("sessions", "delete", log.id, "--yes")
    (workspace / "late.md").write_text("by hand")
    assert closeout("app", "--sessions-dir", tmp_path / "others")["unsavedWorkspaces"] == []
    later = time.time() + 32 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert closeout("app")["unsavedWorkspaces"] == []


def test_a_save_of_a_plain_folder_lists_what_was_deleted(home, workspace, closeout):
    Log(home, workspace).write(workspace / "a.txt").write(workspace / "b.txt").end()
    closeout("end-day", "--yes")
    (workspace / "a.txt").unlink()
    closeout("end-day", "--yes")
    newest = closeout("saved")["saved"][0]
    assert newest["files"] == ["a.txt"]
    assert "+++ /dev/null" in closeout("saved", "show", newest["id"])["diff"]


def test_a_workspace_that_is_gone_is_named_once(home, tmp_path, closeout):
    Log(home, tmp_path / "gone").shell("make").end()
    assert [closeout("end-day", "--yes").code for _ in range(2)] == [1, 0]


def test_saving_can_be_switched_off_for_a_folder(home, workspace, closeout):
    Log(home, workspace).write(workspace / "a.txt").end()
    settings.change(unsaved_folders=(str(workspace),))
    assert (closeout("end-day", "--yes").code, Store.of(workspace).newest()) == (0, None)


def test_a_workspace_below_a_folder_that_is_never_saved_is_saved(home, workspace, closeout):
    Log(home, workspace).write(workspace / "a.txt").end()
    settings.change(unsaved_folders=(str(workspace.parent),))
    assert closeout("end-day", "--yes").code == 0
    assert is_saved(workspace)


def test_the_files_of_a_pack_that_a_power_cut_has_emptied_are_saved_again(home, workspace, closeout):
    Log(home, workspace).write(workspace / "a.txt").end()
    for number in range(150):
        (workspace / f"{number}.txt").write_text(str(number))
    closeout("end-day", "--yes")
    store = Store.of(workspace)
    [pack] = store.path.glob("objects/pack/*.pack")
    pack.chmod(0o600)
    pack.write_bytes(b"")
    assert closeout("end-day", "--yes").code == 0
    assert list(map(b"".join, store.contents([store.files(store.newest())["7.txt"]]))) == [b"7"]


def test_a_saved_file_that_a_power_cut_has_emptied_is_saved_again(home, workspace, closeout):
    Log(home, workspace).write(workspace / "a.txt").end()
    closeout("end-day", "--yes")
    blob = id_of((workspace / "a.txt").read_bytes())
    stored = Store.of(workspace).path / "objects" / blob[:2] / blob[2:]
    stored.chmod(0o600)
    stored.write_bytes(b"")
    assert closeout("end-day", "--yes").code == 0
    (workspace / "a.txt").unlink()
    assert closeout("saved", "bring-back", closeout("saved")["saved"][0]["id"], "--yes").code == 0
    assert id_of((workspace / "a.txt").read_bytes()) == blob


@pytest.mark.parametrize(
    ("command", "starts"),
    [
        ("docker exec web npm run test", False),
        ("docker compose -f a.yml \\\n  up -d", True),
        ("docker run db", True),
        ("docker desktop start && docker ps", False),
    ],
)
def test_which_commands_start_a_container(command, starts, home, workspace):
    Log(home, workspace).shell(command).end()
    [session] = DshFacts().sessions.sessions
    assert bool(session.summary.manager_calls) is starts


def test_the_morning_lists_each_session_once_until_it_goes_on(home, workspace, closeout):
    def left_off():
        things = State(check_app(DshFacts())).things
        return sorted(str(thing.title) for thing in things if thing.findings[0].owner)

    Log(home, workspace, "Last week", minutes_ago=9000).end()
    finished = Log(home, workspace, "Finished").end()
    Log(home, workspace, "Interrupted")
    closeout("end-day", "--yes")
    assert (left_off(), closeout("app")["needsYou"]) == (["Finished", "Interrupted"], 0)
    time.sleep(0.01)
    finished.add("turn/start", turn=2).end()
    assert "left-off" not in closeout("app").ids()


def test_every_interrupted_session_is_continued_however_many_there_are(home, workspace, host):
    logs = [Log(home, workspace, minutes_ago=100 + number) for number in range(25)]
    companion_files.install(home)
    host()
    assert len(Service().start_and_resume().plan().steps) == len(logs)


def test_the_last_words_are_the_users_request_and_its_answer_with_secrets_masked(home):
    def text(words):
        return [{"type": "text", "text": words}]

    log = Log(home).add("assistant/message", message={"content": text("An earlier answer")})
    log.add("user/message", content=text("Use\nsk-0123456789abcdef0123456789abcdef"), source={"kind": "user"})
    log.add("user/message", content=text("Runtime context"), source={"kind": "plugin"})
    assert last_words(DshFacts().listing.logs[0]).answer == ""
    log.add("assistant/message", message={"content": text("好的")}).add("assistant/message", message={"content": []})
    words = last_words(DshFacts().listing.logs[0])
    assert (words.request[:4], "0123456789" in words.request, words.answer) == ("Use ", False, "好的")


@pytest.mark.parametrize("meanwhile", ["nothing", "a turn", "unsaved work"])
def test_a_marked_session_is_deleted_once_it_is_let_go_if_it_is_still_safe(meanwhile, home, workspace, watch):
    log = Log(home, repos.make(workspace)).end()
    marking = MarkForDeletion(DshFacts(), log.id)
    marking.run(marking.plan(), Progress())
    if meanwhile == "a turn":
        log.add("turn/start", turn=2).end()
    if meanwhile == "unsaved work":
        log.write(workspace / "a.txt")
    tray = watch()
    until(lambda: [notice for notice in tray.notices if "marked for deletion" in str(notice.title)])
    assert log.path.exists() == (meanwhile != "nothing")


def test_an_upgrade_updates_only_what_is_installed(home):
    companion_files.install(home)
    (home / "closeout" / "companion.mjs").write_text("older")
    setup.update_installed(home)
    assert (companion_files.status(home).current, skill.path(home).exists()) == (True, False)

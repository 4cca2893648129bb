import errno
import shutil
import subprocess
import sys
import threading
import time

import pytest
from watchdog.observers.api import BaseObserver

from tests.support import places, profile_states
from tests.support.logs import Log, archive, unfinished
from tests.support.places import until
from tray_app.dsh.sessions import SessionStore
from tray_app.engine import monitor as monitor_module
from tray_app.engine import settings
from tray_app.features.app_report.seen import Seen
from tray_app.model.findings import Group
from tray_app.system import error_log, files, folders, log_file


def test_the_badge_follows_a_home_that_appears_is_deleted_and_is_replaced(watch, tmp_path):
    watched = watch()
    home = tmp_path / "dsh"
    for _ in range(2):
        unfinished(home)
        watched.shows("number", 1)
        until(lambda: places.is_removed(home))
        watched.shows("dimmed")
    unfinished(tmp_path / "other"), unfinished(tmp_path / "other")
    (tmp_path / "other").rename(home)
    watched.shows("number", 2)
    unfinished(home)
    watched.shows("number", 3)


def test_the_badge_follows_the_profile_and_the_settings(watch, home):
    case = profile_states.build("stock", home)
    watched = watch()
    case.patch.write_text("")
    watched.shows("alert")
    watched.dismiss_first()
    until(lambda: watched.state.report.seen)
    assert watched.state.badge == ("alert", 0)
    case.patch.write_text("[]")
    watched.shows("dimmed")
    settings.change()
    settings.path().write_text("{")
    watched.shows("unknown")


def test_a_finding_is_announced_once_and_seen_until_it_changes_also_after_a_restart(watch, home):
    log = unfinished(home)
    first = watch()
    until(lambda: first.notices)
    first.dismiss_first()
    first.shows("dimmed")
    until(lambda: Seen().dismissed)
    first.service.stop()
    second = watch()
    assert (second.state.badge, len(first.notices), second.notices) == (("dimmed", 0), 1, [])
    log.add("turn/start").end("error")
    second.shows("number", 1)


def test_archiving_is_told_only_for_a_session_with_a_must(watch, home, workspace):
    writer = Log(home, workspace).write(workspace / "tmp" / "a.txt").end()
    reader = Log(home, workspace).end()
    watched = watch()
    archive(home, reader.id, writer.id)
    assert [notice.session for notice in until(lambda: watched.notices)] == [writer.id]


def test_when_the_system_has_no_watches_left_it_polls(watch, home, monkeypatch):
    def exhausted(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(BaseObserver, "schedule", exhausted)
    watched = watch()
    unfinished(home)
    watched.shows("number", 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs a watch for each folder")
def test_past_a_number_of_sessions_they_are_polled_to_spare_the_systems_watches(watch, home, monkeypatch):
    monkeypatch.setattr("tray_app.dsh.facts.MAX_WATCHED_SESSIONS", 1)
    log = Log(home).calls(50).end()
    _ = Log(home).end()
    monkeypatch.setattr("tray_app.dsh.facts.TICK", 1)
    watched = watch()
    assert not any(recursive for _, recursive, _ in watched.monitor.watcher._watches)
    log.add("turn/start").end("error")
    watched.shows("number", 1)


def test_an_unexpected_error_is_logged_without_its_text_and_the_monitor_lives_on(watch, home, monkeypatch):
    watched = watch()
    log = folders.log_file()
    with monkeypatch.context() as patch:
        patch.setattr(watched.monitor.facts, "expire", lambda: {}["SECRET"])
        watched.service.refresh()
        watched.shows("unknown")
        assert not watched.state.report.group(Group.FINE)
        assert "KeyError" in str(watched.state.report.faults[0].text)
    unfinished(home)
    watched.shows("number", 1)
    assert " ERROR " in log.read_text()
    assert "KeyError" in log.read_text()
    assert "SECRET" not in log.read_text()
    monkeypatch.setattr(log_file, "MAX_BYTES", 100)
    for _ in range(9):
        error_log.record(ValueError(), "test")
    assert len(list(folders.log().iterdir())) == 3
    shutil.rmtree(folders.log())


def test_a_slow_source_is_never_passed_off_as_fresh(watch, home, monkeypatch):
    monkeypatch.setattr(monitor_module, "PATIENCE", 0.3)
    log = Log(home, minutes_ago=60).calls(50).end()
    gate = threading.Event()
    real = SessionStore.read
    watched = watch()
    watched.finds("sessions-quiet")
    monkeypatch.setattr(SessionStore, "read", lambda *arguments: gate.wait(60) and real(*arguments))
    log.add("turn/start").end("error")
    state = watched.service.watch.check_now()
    assert "sessions-unchecked" in [reason.id for reason in state.report.reasons_to_ask()]
    assert state.badge == ("unknown", 0)
    assert "You can quit" not in str(state.report.verdict_text)
    assert "sessions-quiet" not in [finding.id for finding in state.report.findings]
    gate.set()
    watched.shows("number", 1)


def test_a_host_that_dies_young_is_not_blamed_for_what_another_left(watch, host, spawn):
    first = host()
    spawn(sys.executable, "-c", "import time; time.sleep(60)", env={"DSH_SESSION_ID": "s", "DSH_SHELL": "1"})
    watched = watch()
    watched.finds("leftover")
    time.sleep(0.1)
    second = host()
    until(lambda: watched.service.refresh() or len(watched.state.hosts) == 2)
    for dying, left in ((second, 1), (first, 0)):
        dying.kill()
        dying.wait()
        until(lambda: len(watched.state.hosts) == left)  # noqa: B023
        watched.service.watch.check_now()
        if left:
            time.sleep(1)  # A notice about a quit first reads the unsaved work.
            assert watched.notices == []
    assert [str(notice.title) for notice in until(lambda: watched.notices)] == ["DSH has quit"]


def test_the_tray_opens_no_file_of_a_profile_while_pnpm_is_at_work_in_it(watch, home, spawn, tmp_path, monkeypatch):
    case = profile_states.build("stock", home)
    watched = watch()
    watched.finds("profile")
    (tmp_path / "pnpm.cjs").write_text("console.log('up'); setTimeout(() => {}, 60000)")
    pnpm = spawn(places.program("node"), tmp_path / "pnpm.cjs", "add", "x", cwd=case.dir, stdout=subprocess.PIPE)
    pnpm.stdout.readline()
    opened = []
    real_open = files.open_shared
    monkeypatch.setattr(files, "open_shared", lambda path: opened.append(path) or real_open(path))
    case.manifest.write_text("{")
    watched.finds("profile-installing")
    watched.service.watch.check_now()
    assert [path for path in opened if path.is_relative_to(case.dir)] == []
    pnpm.kill()
    watched.finds("profile-fails")

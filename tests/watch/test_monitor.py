import errno
import shutil
import sys

import pytest
from watchdog.observers.api import BaseObserver

from tests.support import profile_states
from tests.support.logs import Log, archive, unfinished
from tests.support.places import until
from tray_app import settings
from tray_app.report import Group
from tray_app.system import error_log
from tray_app.watch import monitor as monitor_module


def test_the_badge_follows_a_home_that_appears_is_deleted_and_is_replaced(watch, tmp_path):
    watched, home = watch(), tmp_path / "dsh"
    for _ in range(2):
        unfinished(home)
        watched.shows("number", 1)
        shutil.rmtree(home)
        watched.shows("dimmed")
        until(lambda: not home.exists(), 20)  # on Windows, once the watch has let go of it
    unfinished(tmp_path / "other"), unfinished(tmp_path / "other")
    (tmp_path / "other").rename(home)
    watched.shows("number", 2)
    unfinished(home)
    watched.shows("number", 3)


def test_the_badge_follows_the_profile_and_the_settings(watch, home):
    case, watched = profile_states.build("stock", home), watch()
    case.patch.write_text("")
    watched.shows("alert")
    watched.monitor.mark("seen", watched.state.report.findings[0].mark)
    until(lambda: watched.state.seen)
    assert watched.state.badge == ("alert", 0)
    case.patch.write_text("[]")
    watched.shows("dimmed")
    settings.change()
    settings.path().write_text("{")
    watched.shows("unknown")


def test_a_finding_is_announced_once_and_seen_until_it_changes_also_after_a_restart(watch, home):
    first = watch()
    log = unfinished(home)
    until(lambda: first.notices)
    first.monitor.mark("seen", first.state.report.findings[0].mark)
    first.shows("dimmed")
    first.monitor.stop()
    second = watch()
    assert (second.state.badge, len(first.notices), second.notices) == (("dimmed", 0), 1, [])
    log.add("turn/start").end("error")
    second.shows("number", 1)


def test_archiving_is_told_only_for_a_session_with_a_must(watch, home, workspace):
    writer, reader = Log(home, workspace).write(workspace / "tmp" / "a.txt").end(), Log(home, workspace).end()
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
    monkeypatch.setattr("tray_app.watch.topics.MAX_WATCHED_SESSIONS", 1)
    log, _ = Log(home).calls(50).end(), Log(home).end()
    watched = watch()
    assert not any(recursive for _, recursive, _ in watched.monitor._files._watches)
    log.add("turn/start").end("error")
    watched.shows("number", 1)


def test_an_unexpected_error_is_logged_without_its_text_and_the_monitor_lives_on(watch, home, monkeypatch):
    watched = watch()
    with monkeypatch.context() as patch:
        patch.setattr(monitor_module, "check_app", lambda _: {}["SECRET"])
        watched.monitor.refresh_for_user()
        until(lambda: error_log.path().exists() and "KeyError" in error_log.path().read_text())
        watched.shows("unknown")
        assert not watched.state.report.group(Group.FINE) and "KeyError" in str(watched.state.report.faults[0].text)
    unfinished(home)
    watched.shows("number", 1)
    assert "SECRET" not in error_log.path().read_text()
    monkeypatch.setattr(error_log, "MAX_BYTES", 100)
    for _ in range(9):
        error_log.record(ValueError())
    assert len(list(error_log.path().parent.iterdir())) == 3
    shutil.rmtree(error_log.path().parent)

"""A mount that really hangs, a disk that is really full, and a kernel that really has no watches left."""

import gc

import pytest

from tests.support import namespace, profile_states, repos
from tests.support.logs import Log, unfinished
from tests.support.places import until
from tray_app.engine import settings
from tray_app.engine.facts import Fact
from tray_app.service import Service
from tray_app.system import folders

pytestmark = pytest.mark.own_namespace


@pytest.fixture
def impatient(monkeypatch):
    """Cuts the short limits further. The longer ones stay, so that a wait for one of them fails the test."""
    Service().kinds()  # which imports every fact
    monkeypatch.setattr("tray_app.features.saving.workspaces._PATHS_LIMIT", 2)
    for fact in gc.get_objects():
        if type(fact) is Fact and fact.limit == 20:
            monkeypatch.setattr(fact, "limit", 2)


@pytest.mark.journey
@pytest.mark.long
def test_a_session_whose_workspace_hangs_is_not_checked(impatient, home, workspace, closeout):
    repos.make(workspace)
    log = Log(home, workspace).write(workspace / "notes.txt").shell("make", workdir=str(workspace)).end()
    assert closeout("--session", log.id, "--cwd-from-session")["verdict"] == "no-delete"
    with namespace.hanging(workspace):
        answer = closeout("--session", log.id, "--cwd-from-session")
        assert not answer["complete"]
        assert "checks failed" in answer["verdictText"]
        assert "no answer" in answer.one("repositories-unchecked")["text"]
        assert not closeout("--cwd", workspace)["complete"]
        answer = closeout("app")
        assert answer["complete"]
        assert "no answer" in str(answer["unsavedUnchecked"])
        settings.change(unsaved_folders=(str(workspace),))
        assert closeout("app")["complete"]


def test_the_badge_keeps_following_dsh_while_its_workspace_hangs(impatient, web, watch, home, workspace):
    web()
    watched = watch()
    watched.finds("profile")
    with namespace.hanging(workspace):
        watched.service.refresh()
        assert "no answer" in str(watched.finds("profile-unchecked")[0].text)
        for count in (1, 2):
            unfinished(home)
            watched.shows("number", count)
    watched.service.refresh()
    watched.finds("profile")


def test_a_home_that_hangs_is_not_checked_until_it_is_back(impatient, watch, home, closeout):
    profile_states.build("stock", home)
    watched = watch()
    watched.shows("dimmed")
    with namespace.hanging(home):
        assert not closeout("app")["complete"]
        assert not closeout("profile")["complete"]
        watched.service.refresh()
        watched.shows("unknown")
    watched.shows("dimmed")
    unfinished(home)
    watched.shows("number", 1)


@pytest.mark.parametrize("what", ["instances", "watches"])
def test_without_inotify_the_badge_still_follows(what, watch, home):
    log = Log(home).calls(50).end()
    namespace.limit_inotify(what, 0)
    watched = watch()
    log.add("turn/start").end("error")
    watched.shows("number", 1)


def test_when_watches_run_out_later_the_badge_follows_and_dsh_gets_them_back(watch, home):
    for _ in range(50):
        Log(home).end()
    watched = watch()
    namespace.limit_inotify("watches", until(lambda: namespace.inotify_watches() > 50 and namespace.inotify_watches()))
    log = Log(home).calls(50).end()
    until(lambda: watched.session_count == 51)
    until(lambda: namespace.inotify_watches() < 20)
    log.add("turn/start").end("error")
    watched.shows("number", 1)


@pytest.mark.journey
def test_on_a_full_disk_the_answers_are_right_and_no_file_is_harmed(watch, home, workspace, closeout, stack):
    for folder in (home, folders.data().parent):
        stack.enter_context(namespace.small_disk(folder))
    Log(home, workspace).calls(50).end("error")
    patch = home / "cordis.patch.yml"
    patch.write_bytes(b"[]\n")
    fillers = [namespace.fill(home), namespace.fill(folders.data().parent)]

    answer = closeout("app")
    assert answer["sessions"]["open"] == 1
    assert answer["complete"]
    assert "No space" in closeout("companion", "install")["error"]
    assert patch.read_bytes() == b"[]\n"
    handoff = closeout("handoff", "--cwd", workspace)
    assert (handoff.code, handoff["verdict"], list(home.rglob("*.md"))) == (1, "write-handoff", [])
    watched = watch()
    watched.shows("number", 1)
    watched.dismiss_first()
    watched.shows("dimmed")
    assert not [*home.rglob("*.tmp"), *folders.data().parent.rglob("*.tmp")]

    for filler in fillers:
        filler.unlink()
    assert closeout("handoff", "--cwd", workspace)["document"]["written"]
    assert closeout("companion", "install")["installed"]

"""A DSH that is newer than the survey. Its manifest and its logs are imitated, after DSH's own upgrade guides."""

import pytest

from tests.support import places, profile_states, repos
from tests.support.logs import Log
from tray_app.dsh.profile.release import Release


@pytest.fixture
def newer(tmp_path):
    return places.stand_in_for("0.2.3", tmp_path / "wheel")


@pytest.mark.parametrize(
    ("version", "is_newer"),
    [("0.2.1-rc.2", False), ("0.2.0", False), ("0.2.1-rc.10", True), ("0.2.1", True), ("0.10.0-alpha.1", True)],
)
def test_which_releases_are_newer(version, is_newer):
    assert Release("0.2", version).is_newer is is_newer


def test_it_is_named_once_and_all_clear_can_be_reached(home, newer, closeout):
    profile_states.build("one_plugin", home)
    answer = closeout("app", "--dsh", newer, "--strict")
    assert answer.ids().count("newer-release") == 1
    assert (answer["verdict"], answer.code) == ("safe-exit", 0)


def test_what_stops_the_surveyed_release_is_a_doubt_and_no_certain_failure(home, newer, closeout):
    case = profile_states.build("stock", home)
    case.patch.write_text("- {id: webserver, disabled: true}\n")
    answer = closeout("app", "--dsh", newer)
    assert (answer["verdict"], answer["profile"]["ok"]) == ("check-first", None)
    assert "rehearse" in answer.one("profile-may-fail")["next"]


@pytest.mark.parametrize(
    ("event", "reopens"), [("workspace-root/change", True), ("action-cards/decision", True), ("later/event", None)]
)
def test_no_event_is_foreign_and_nothing_is_repaired(event, reopens, home, workspace, newer, closeout):
    log = Log(home, workspace).add(event).end()
    before = places.tree(home)
    assert closeout("sessions", "--dsh", newer)["sessions"][0]["reopens"] is reopens
    assert "session-will-not-reopen" not in closeout("app", "--dsh", newer).ids()
    assert closeout("sessions", "repair", log.id, "--dsh", newer, "--yes").code == 1
    assert places.tree(home) == before


def test_an_earlier_dsh_does_not_repair_a_later_ones_events(home, workspace, closeout, tmp_path):
    log = Log(home, workspace).add("workspace-root/change", cwd=str(workspace)).end()
    dsh = places.stand_in_for(places.NEWEST, tmp_path / "wheel")
    assert "a newer DSH wrote it" in closeout("sessions", "repair", log.id, "--dsh", dsh, "--yes")["results"][0]["text"]


def change(log, path, tool, **arguments):
    log.call(tool, **arguments)
    path.write_text("changed")
    return log.result()


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("apply_patch", {"input": "*** Begin Patch\n*** Add File: new.txt\n+changed\n*** End Patch"}),
        ("tool_of_next_year", {}),
    ],
)
def test_work_by_a_new_tool_is_at_risk(tool, arguments, home, workspace, closeout):
    repos.make(workspace)
    log = change(Log(home, workspace), workspace / "new.txt", tool, **arguments).end()
    assert closeout("--session", log.id, "--cwd-from-session")["verdict"] == "no-delete"


@pytest.fixture
def worktree(workspace, tmp_path):
    repos.make(workspace)
    repos.git(workspace, "worktree", "add", "-q", "-b", "topic", str(tmp_path / "tree"))
    return tmp_path / "tree"


def test_work_in_a_worktree_that_the_session_entered_is_at_risk(home, workspace, worktree, closeout):
    log = Log(home, workspace).add("workspace-root/change", cwd=str(worktree))
    change(log, worktree / "new.txt", "write", file_path="new.txt").end()
    assert closeout("--session", log.id, "--cwd-from-session")["verdict"] == "no-delete"


def test_an_ignored_file_in_a_worktree_that_archiving_removes_blocks_archiving(home, workspace, worktree, closeout):
    (workspace / ".git/info/exclude").write_text("notes.local\n")
    log = Log(home, workspace).add("plugin:worktree/created", path=str(worktree)).write(worktree / "notes.local").end()
    answer = closeout("--session", log.id, "--cwd-from-session")
    assert answer.ids("must") == ["files-lost-by-archiving"]
    assert answer["verdictText"].startswith("Do not archive")

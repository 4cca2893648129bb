"""The log reader, on logs that real DSH writes during the test. They need nothing from outside the clone."""

import pytest

from tests.support import places
from tests.support.commands import shell
from tests.support.drive import Dsh
from tests.support.mock_model import Reply, call
from tests.support.places import until
from tray_app.dsh import reopening
from tray_app.dsh.activity import Activity
from tray_app.dsh.digests import Digests
from tray_app.dsh.sessions import SessionStore
from tray_app.features.attribution.ownership import Actor, Ownership
from tray_app.system.files import canonical

pytestmark = pytest.mark.thorough


def read(home):
    store = SessionStore()
    sessions = store.read(store.listing([home / "sessions"]).logs).sessions
    store.save()
    return {session.id: session for session in sessions}


def test_a_log_reads_as_its_turns_went(release, home, workspace, model):
    with Dsh([places.dsh(release), "--profile", "sdk"], home, workspace, model) as dsh:
        writes = call("write", file_path="笔记.txt", content="a"), shell("echo b > b.txt")
        dsh.turn("session-work", "Write notes", *writes, Reply("Done.", tokens=4200))
        until(lambda: "session-work" in read(home))  # So the second turn is read as an append.
        dsh.turn("session-work", "Go on", Reply(status=400))
        dsh.prompt("session-cut", "Think", Reply(hang=True))
        until(lambda: "session-cut" in read(home) and read(home)["session-cut"].summary.turn_open)
        until(lambda: read(home)["session-work"].has_failed)
        dsh.kill()
    work, cut = read(home)["session-work"], read(home)["session-cut"]
    [activity] = Digests(Activity).read([work.log])
    assert work.header.cwd == str(workspace)
    assert work.summary.title == "Write notes"
    assert (work.summary.turns, work.summary.calls, work.summary.max_tokens) == (2, 2, 4200)
    assert set(Ownership([Actor(activity)]).named) == {canonical(workspace / name) for name in ("笔记.txt", "b.txt")}
    assert (cut.summary.turns, cut.summary.last_turn_end) == (1, None)
    assert reopening.flaws(work.summary, None) == reopening.flaws(cut.summary, None) == []

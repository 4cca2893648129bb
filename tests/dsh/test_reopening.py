"""`reopens` against what real DSH did with each log."""

import pytest

from tests.support import places
from tests.support.logs import Log
from tests.support.places import stand_in_for
from tray_app.dsh import reopening
from tray_app.dsh.profile.release import Release
from tray_app.dsh.sessions import SessionStore


@places.posix_only
@pytest.mark.parametrize("state", places.LOG_STATES)
def test_reopens_agrees_with_dsh(state, release, home, closeout, tmp_path):
    log = places.log_states().build(state, home, release)
    dsh = stand_in_for(release, tmp_path / "wheel")
    is_refused = places.LOG_STATES[state][release]["outcome"] == "refused"
    [row] = closeout("sessions", "--dsh", dsh)["sessions"]
    assert row["reopens"] is not is_refused
    for scope in (("app",), ("--session", log.id)):
        assert ("session-will-not-reopen" in closeout(*scope, "--dsh", dsh).ids("glance")) is is_refused


def test_no_recorded_log_is_flagged():
    store = SessionStore()
    sessions = store.read(store.listing(places.corpus().glob("*/*/sessions")).logs).sessions
    assert len(sessions) > 30
    for release in (None, Release("0.2", "0.2.1-rc.2")):
        assert {s.log.path: flaws for s in sessions if (flaws := reopening.flaws(s.summary, release))} == {}


def test_a_gap_is_a_torn_tail_until_a_turn_ends_after_it(home, closeout):
    log = Log(home).calls(3)
    log._seq += 1
    assert log.calls(3)
    assert closeout("sessions")["sessions"][0]["reopens"]
    assert log.end()
    assert not closeout("sessions")["sessions"][0]["reopens"]

"""`reopens` against what real DSH did with each log."""

import pytest

from tests.support import broken_logs, places
from tests.support.logs import Log
from tests.support.places import stand_in_for
from tray_app.dsh import reopening
from tray_app.dsh.profile.release import Release
from tray_app.dsh.sessions import SessionStore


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


def test_a_gap_is_a_torn_tail_until_a_turn_ends_after_it(home, workspace, closeout):
    log = Log(home, workspace).calls(3)
    log._seq += 1
    assert log.calls(3)
    assert closeout("sessions")["sessions"][0]["reopens"]
    assert log.end()
    assert not closeout("sessions")["sessions"][0]["reopens"]


@pytest.mark.parametrize(
    ("state", "on_newest", "on_older"),
    [
        ("log_with_picture", True, True),
        ("log_picture_gone", False, False),
        ("log_of_stock_preset", True, True),
        ("log_of_removed_preset", False, False),
        ("log_call_without_result", False, True),
        ("log_message_id_twice", True, True),
        ("log_over_context_window", None, None),
    ],
)
def test_reopens_is_true_only_if_a_turn_can_run(state, on_newest, on_older, release, home, closeout, tmp_path):
    places.log_states().build(state, home, release)
    [row] = closeout("sessions", "--dsh", stand_in_for(release, tmp_path / "wheel"))["sessions"]
    assert row["reopens"] is (on_newest if release == places.NEWEST else on_older)


@pytest.mark.parametrize("fault", broken_logs.ALL)
def test_events_that_do_not_fit_together_are_found(fault, home, closeout, tmp_path):
    places.log_states().build("log_untouched", home, places.NEWEST, broken_logs.ALL[fault])
    assert (
        closeout("sessions", "--dsh", stand_in_for(places.NEWEST, tmp_path / "wheel"))["sessions"][0]["reopens"]
        is False
    )


@pytest.mark.parametrize("change", [{"width": 9}, {"bytes": 1}, {"mediaType": "image/jpeg"}])
def test_a_picture_must_be_as_its_message_describes_it(change, home, closeout):
    states = places.log_states()
    states.build("log_untouched", home, places.NEWEST, lambda log: states.hard_cases.attach_picture(log, **change))
    assert closeout("sessions")["sessions"][0]["reopens"] is False


def test_only_the_early_releases_mind_a_repeated_message_id(home, closeout, tmp_path):
    places.log_states().build("log_message_id_twice", home, "0.1.1rc1")
    assert (
        closeout("sessions", "--dsh", stand_in_for("0.1.0rc8", tmp_path / "wheel"))["sessions"][0]["reopens"] is False
    )


def test_a_session_whose_folder_is_gone_does_not_reopen(home, closeout, tmp_path):
    Log(home, tmp_path / "gone").end()
    assert closeout("sessions")["sessions"][0]["reopens"] is False


def test_an_error_is_a_finding_however_short_the_session_is(home, workspace, closeout):
    Log(home, workspace).add("turn/end", reason={"kind": "error", "error": {"code": "QUOTA", "message": "PRIVATE"}})
    answer = closeout("app")
    assert "QUOTA" in answer.one("turn-failed")["text"]
    assert "PRIVATE" not in str(answer)


def test_a_session_that_no_longer_fits_its_model_needs_a_handoff(home, workspace, closeout):
    log = Log(home, workspace).add("turn/end", reason={"kind": "error", "error": {"code": "CONTEXT_WINDOW_EXCEEDED"}})
    assert closeout("app").one("session-too-long")["next"].startswith("closeout handoff")
    assert closeout("--session", log.id, "--cwd-from-session")["verdict"] == "write-handoff"

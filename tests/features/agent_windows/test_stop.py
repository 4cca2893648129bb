import contextlib
import json
import os

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import places
from tests.support.logs import Log, now
from tray_app.dsh.facts import DshFacts
from tray_app.features.agent_windows import daemon
from tray_app.features.agent_windows import stop as stop_window
from tray_app.features.agent_windows.facts import open_windows
from tray_app.features.agent_windows.stop import StopWindow
from tray_app.model.actions import Progress
from tray_app.model.problems import Unreadable


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(stop_window, "RETRY_PAUSE", 0.01)
    monkeypatch.setattr(stop_window, "OTHERS_STOP_WAIT", 0.05)


def opened_by_a_gone_dsh(home, name="abcd", code=None, **session):
    log = Log(home, minutes_ago=600).call("browser_session", action="start")
    log.result("Error: timed out" if code else f"started browser session {name} at example", code).end()
    return {"session_id": name, "created_at_ms": log.time + 300, **session}


def stop(window, is_chosen):
    action = StopWindow(DshFacts(), window, is_chosen)
    return action.run(action.plan(), Progress()).outcome


def outcomes(answer):
    return {result["id"]: result["outcome"] for result in answer["results"]}


def test_a_bulk_stop_takes_proven_orphans_only(closeout, home, bsk):
    owner = Log(home).end()
    orphan = bsk.journalled("aaaa")
    idle = bsk.journalled("bbbb", cleanup=False, owners=[owner.id])
    in_use = bsk.journalled("cccc", cleanup=False, owners=[Log(home).id])
    bsk.seed(orphan, idle, in_use, opened_by_a_gone_dsh(home, "dddd"), {"session_id": "eeee"})
    states = {window["id"]: (window["state"], window["stoppable"]) for window in closeout("windows")["agentWindows"]}
    assert states == {
        "aaaa": ("orphan", True),
        "bbbb": ("idle", True),
        "cccc": ("in-use", False),
        "dddd": ("owner-gone", True),
        "eeee": ("unknown", False),
    }
    assert outcomes(closeout("windows", "stop", "--orphans")) == {"aaaa": "stopped", "dddd": "stopped"}
    named = closeout("windows", "stop", "bbbb", "bbbb", "cccc", "eeee", "aaaa")
    assert (named.code, len(named["results"])) == (1, 4)
    assert outcomes(named) == {"bbbb": "stopped", "cccc": "refused", "eeee": "refused", "aaaa": "gone"}
    assert sorted(bsk.stops()) == sorted([orphan["request_id"], idle["request_id"], "dddd"])


@pytest.mark.parametrize(
    ("behaviour", "outcome", "said", "requests"),
    [
        ({"stop": "busy", "busy_times": 2}, "stopped", "session stopped", 3),
        ({"stop": "busy"}, "failed", "still running a command", 4),
        ({"stop": "lost_reply"}, "stopped", "session stopped", 1),
        ({"stop": "tabs_stuck"}, "failed", "move it out", 1),
        ({"stop": "browser_gone"}, "failed", "by hand", 1),
        ({"stop": "timeout", "delay_s": 0.1}, "failed", "timed out", 1),
        ({"stop": "hang"}, "failed", "did not answer", 1),
    ],
)
def test_each_answer_of_the_daemon_gives_one_true_outcome(
    behaviour, outcome, said, requests, closeout, home, bsk, monkeypatch
):
    monkeypatch.setattr(daemon, "STOP_TIMEOUT", 1.5)
    bsk.seed(opened_by_a_gone_dsh(home, **behaviour), version="0.1.10")
    [result] = closeout("windows", "stop", "--orphans")["results"]
    assert (result["outcome"], len(bsk.stops())) == (outcome, requests)
    assert said in result["text"]


def test_a_likely_orphan_needs_naming_and_is_unknown_once_it_proves_busy(closeout, home, bsk):
    bsk.seed(opened_by_a_gone_dsh(home, code="TOOL_TIMEOUT", stop="busy"))
    assert closeout("windows", "stop", "--orphans")["results"] == []
    assert outcomes(closeout("windows", "stop", "abcd")) == {"abcd": "refused"}
    assert closeout("windows")["agentWindows"][0]["state"] == "unknown"
    assert len(bsk.stops()) == 1


def test_page_text_that_looks_like_a_start_proves_nothing(closeout, home, bsk):
    log = Log(home, minutes_ago=600).call("browser_session", action="list").result("started browser session abcd")
    bsk.seed({"session_id": "abcd", "created_at_ms": log.time})
    assert closeout("windows")["agentWindows"][0]["state"] == "unknown"


def test_a_reused_window_id_is_never_stopped(home, bsk):
    bsk.seed(opened_by_a_gone_dsh(home))
    [seen] = open_windows(DshFacts()).open
    bsk.seed({"session_id": "abcd", "created_at_ms": now()})
    assert stop(seen, True) == "gone"
    assert bsk.stops() == []


def test_nothing_is_sent_to_a_daemon_that_was_restarted(home, bsk):
    window = opened_by_a_gone_dsh(home, agent_window_id=1)
    bsk.seed(window)
    [seen] = open_windows(DshFacts()).open
    bsk.process.kill()
    bsk.process.wait()
    assert open_windows(DshFacts()).open == []
    bsk.process = None
    bsk.seed(window)
    assert stop(seen, True) == "refused"
    assert bsk.stops() == []


def test_no_sequence_of_answers_stops_a_window_that_is_not_proven(home, bsk, monkeypatch):
    orphan = opened_by_a_gone_dsh(home, browser_instance_id="b", agent_window_id=1)
    reused = orphan | {"created_at_ms": now()}
    foreign = orphan | {"session_id": "wxyz", "created_at_ms": now()}
    bsk.seed(orphan)
    [seen] = open_windows(DshFacts()).open
    listings = st.sampled_from([[orphan], [orphan, foreign], [orphan], [reused], [foreign], [], None])
    replies = st.sampled_from([{"stopped": ["abcd"]}, "session_busy", "session_busy", "timeout", "not_found", None])
    sent = []

    @settings(max_examples=120)
    @given(st.lists(listings, min_size=16, max_size=16), st.lists(replies, min_size=5, max_size=5))
    def run(listed, answers):
        last = []

        def call(_, method, shape, timeout=None, **params):
            if method == "system.status":
                last[:] = [listed.pop() if listed else []]
                if last[0] is None:
                    raise Unreadable(seen.attribution.conversation)
                return msgspec.convert({"sessions": last[0]}, shape)
            sent.append((method, params, last.pop() if last else None))
            answer = answers.pop()
            if not isinstance(answer, dict):
                raise daemon.Refusal({"code": answer, "data": {"reason": answer}})
            return answer

        monkeypatch.setattr(daemon.Daemon, "call", call)
        with contextlib.suppress(Unreadable):
            stop(seen, False)

    run()
    assert len(sent) > 10
    assert all(
        (method, params) == ("session.stop", {"session_id": "abcd"}) and orphan in last for method, params, last in sent
    )


@places.posix_only
def test_a_daemon_that_lives_without_its_socket_is_not_checked(bsk, closeout):
    bsk.seed({"session_id": "abcd"})
    os.unlink(json.loads((bsk.home / "daemon.json").read_text())["sock_path"])
    answer = closeout("app")
    assert "does not answer" in answer.one("windows-unchecked")["text"]
    assert "no-windows" not in answer.ids()

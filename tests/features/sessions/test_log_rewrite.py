"""Rewriting a log that DSH refuses. `tests/end_to_end/test_repair.py` tries such logs on real DSH."""

import json

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.logs import frame
from tray_app.dsh import index, reopening
from tray_app.dsh.profile.release import Release
from tray_app.dsh.sessions import SessionStore
from tray_app.dsh.soundness import Flaw
from tray_app.features.sessions.log_rewrite import LogRewrite
from tray_app.model.problems import Refused

RELEASE = Release("0.2", "0.2.1-rc.2")


def header(version=4):
    return {"type": "session", "version": version, "id": "session-a", "createdAt": 1, "cwd": "/ws"}


def turn(number, text):
    call_id = f"call_{text}"
    return [
        ("turn/start", {"turn": number}),
        ("user/message", {"id": f"m-{text}", "content": text, "source": {"kind": "user"}}),
        ("assistant/message", {"message": {"content": [{"type": "tool-call", "id": call_id}]}}),
        ("tool/call", {"callId": call_id, "name": "read", "arguments": "{}"}),
        ("tool/result", {"message": {"source": {"kind": "tool", "callId": call_id}, "toolCallId": call_id}}),
        ("turn/end", {"turn": number, "reason": {"kind": "completed"}}),
    ]


def numbered(*turns, first_seq=0):
    events = [event for events in turns for event in events]
    return [{"type": kind, "seq": seq, "time": 1, "data": data} for seq, (kind, data) in enumerate(events, first_seq)]


def rewrite(events, version=4):
    return LogRewrite(frame(header(version)) + frame(*events), True, RELEASE)


def lines_of(content):
    return zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress(content).splitlines()


def events_of(rewritten):
    return [json.loads(line) for line in lines_of(rewritten.content())[1:]]


def user_texts(events):
    return [event["data"]["content"] for event in events if event["type"] == "user/message"]


def changes_of(rewritten):
    return [str(change) for change in rewritten.changes]


@pytest.fixture
def flaws_of(home):
    def read(content):
        path = home / "sessions" / "ws" / "session-a" / "session.v4.jsonl.zstd"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        index.path().unlink(missing_ok=True)
        store = SessionStore()
        [session] = store.read(store.listing([home / "sessions"]).logs).sessions
        return reopening.flaws(session.summary, RELEASE)

    return read


def test_the_lines_of_a_sound_log_stay_byte_for_byte():
    lines = [json.dumps(row, ensure_ascii=False).encode() for row in (header(), *numbered(turn(1, "你好")))]
    rewritten = LogRewrite(b"\n".join(lines) + b"\n", False, RELEASE)
    assert rewritten.content().splitlines() == lines
    assert rewritten.changes == []


def test_the_header_gets_a_frame_of_its_own(flaws_of):
    content = frame(header(), *numbered(turn(1, "a")))
    assert flaws_of(content) == [Flaw.SHARED_FRAME]
    assert flaws_of(LogRewrite(content, True, RELEASE).content()) == []


def test_a_plugins_event_is_kept_and_marked_as_one_to_pass_over():
    rewritten = rewrite(numbered([("demo/note", {"note": 1})], turn(1, "a")))
    assert events_of(rewritten)[0] == {"type": "demo/note", "seq": 0, "time": 1, "data": {"note": 1}, "ignorable": True}
    assert changes_of(rewritten) == ["1 event of a plugin is marked so that DSH skips it."]


def test_in_the_oldest_format_a_plugins_event_is_left_out():
    rewritten = rewrite(numbered([("demo/note", {"note": 1})], turn(1, "a")), version=0)
    assert events_of(rewritten)[0]["type"] == "feedback/record"
    assert changes_of(rewritten) == ["1 event of a plugin is left out."]


@pytest.mark.parametrize("is_longer_first", [True, False])
def test_of_two_hosts_the_one_with_more_messages_is_kept(is_longer_first):
    longer = numbered(turn(2, "b"), turn(3, "c"), first_seq=6)
    shorter = numbered(turn(2, "lost"), first_seq=6)
    rewritten = rewrite(numbered(turn(1, "a")) + (longer + shorter if is_longer_first else shorter + longer))
    assert user_texts(events_of(rewritten)) == ["a", "b", "c"]
    assert changes_of(rewritten) == ["6 events of the other DSH are left out (messages among them: 2)."]


def test_a_lost_turn_is_replaced_by_an_empty_one():
    events = numbered(turn(1, "a"), turn(2, "lost"), turn(3, "c"))
    repaired = events_of(rewrite(events[:6] + events[12:]))
    assert [event["seq"] for event in repaired] == list(range(18))
    assert [event["data"]["turn"] for event in repaired if event["type"] == "turn/start"] == [1, 2, 3]


def test_a_turn_that_has_lost_its_start_is_left_out():
    rewritten = rewrite(numbered(turn(1, "half"), turn(2, "b"))[1:])
    assert user_texts(events_of(rewritten)) == ["b"]
    assert "5 events of a turn that has lost its start" in changes_of(rewritten)[0]


def test_a_call_without_an_id_gets_one_that_its_result_shares():
    events = numbered(turn(1, "a"))
    events[2]["data"]["message"]["content"][0]["id"] = ""
    events[3]["data"]["callId"] = ""
    events[4]["data"]["message"] = {}
    reply, call, result = (event["data"] for event in events_of(rewrite(events))[2:5])
    assert call["callId"]
    assert reply["message"]["content"][0]["id"] == call["callId"]
    assert result["message"]["source"]["callId"] == call["callId"]


def test_a_line_that_is_no_event_is_left_out():
    rewritten = rewrite([*numbered(turn(1, "a")), ["no event"]])
    assert changes_of(rewritten) == ["1 line that is not an event is left out."]


def test_a_gap_that_would_fill_the_memory_is_refused():
    with pytest.raises(Refused):
        rewrite(numbered(turn(1, "a"), first_seq=10**9))


DAMAGE = st.sampled_from(["none", "lost", "plugin event", "no message id", "no call id", "written twice"])


def damaged_log(damage_by_turn):
    """Returns the events, and the texts that must survive a repair."""
    events = []
    texts = []
    seq = 0
    for number, damage in enumerate([*damage_by_turn, "none"], 1):
        own = turn(number, f"text {number}")
        if damage == "plugin event":
            own.insert(1, ("demo/note", {}))
        elif damage == "no message id":
            del own[1][1]["id"]
        elif damage == "no call id":
            del own[4][1]["message"]["source"]
        elif damage == "written twice":
            events += numbered(own[:1], first_seq=seq)
        if damage != "lost":
            events += numbered(own, first_seq=seq)
            texts.append(f"text {number}")
        seq += len(own)
    return events, texts


@settings(max_examples=60)
@given(st.lists(DAMAGE, max_size=6))
def test_any_mix_of_damage_is_repaired_once_and_loses_no_message(flaws_of, damage_by_turn):
    events, texts = damaged_log(damage_by_turn)
    is_damaged = set(damage_by_turn) - {"none"}
    rewritten = rewrite(events)
    again = LogRewrite(rewritten.content(), True, RELEASE)
    assert bool(flaws_of(frame(header()) + frame(*events))) == bool(is_damaged)
    assert flaws_of(rewritten.content()) == []
    assert user_texts(events_of(rewritten)) == texts
    assert bool(rewritten.changes) == bool(is_damaged)
    assert again.changes == []
    assert again.content() == rewritten.content()

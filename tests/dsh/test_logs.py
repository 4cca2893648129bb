import io
import json
import sqlite3
import subprocess
import sys

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import places
from tests.support.logs import Log, frame
from tray_app import folders
from tray_app.dsh import digests, frames
from tray_app.dsh.activity import Activity
from tray_app.dsh.sessions import SessionStore
from tray_app.dsh.summary import Summary

HEADER = {"type": "session", "version": 4, "id": "s", "createdAt": 1, "cwd": "/srv/ws"}
EVENTS = st.sampled_from(
    [
        ("turn/start", {}),
        ("turn/end", {"reason": {"kind": "completed"}}),
        ("session/title", {"title": '标题\u2028{"type":"turn/end"}'}),
        ("tool/call", {"callId": "a", "name": "bash", "arguments": '{"command": "make > out"}'}),
        ("tool/call", {"callId": "b", "name": "browser_session_start", "arguments": "{"}),
        ("tool/result", {"message": {"source": {"callId": "a"}}}),
        ("tool/result", {"message": {"toolCallId": "b", "content": [{"text": "started browser session abcd"}]}}),
        ("session/end-seed", {"inherited": True}),
        ("plugin/own", [1, None]),
    ]
)


def read(home, store=None):
    store = store or SessionStore()
    store.touch()
    reading = store.read(store.listing([home / "sessions"]).logs)
    store.save()
    return reading


@settings(max_examples=150)
@given(
    st.lists(st.lists(EVENTS, min_size=1, max_size=4), max_size=10),
    st.booleans(),
    st.sampled_from([Summary, Activity]),
    st.data(),
)
def test_a_log_cut_at_any_byte_and_continued_reads_as_in_one_go(batches, compressed, shape, data):
    def fold(*stages):
        cursor, digest = frames.Cursor(), shape()
        for stage in stages:
            assert cursor.still_fits(io.BytesIO(stage))
            for lines in frames.new_lines(io.BytesIO(stage), cursor, compressed):
                digest.feed(lines)
        return cursor, digest

    rows = [[HEADER], *([{"type": t, "time": n + 1, "data": d} for t, d in batch] for n, batch in enumerate(batches))]
    plain = "".join(json.dumps(row, ensure_ascii=False) + "\n" for batch in rows for row in batch).encode()
    whole = b"".join(frame(*batch) for batch in rows) if compressed else plain
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)), max_size=4)))
    assert fold(*(whole[:cut] for cut in cuts), whole) == fold(whole)


def test_no_flipped_byte_makes_a_failed_session_look_finished(home):
    log = Log(home).end().add("turn/start").end("error").add("step/end")
    sound, last = log.path.read_bytes(), log.path.read_bytes().rindex(b"\x28\xb5\x2f\xfd")
    for position in range(0, last, 3):
        log.path.write_bytes(sound[:position] + bytes([sound[position] ^ 0x41]) + sound[position + 1 :])
        (folders.cache() / "sessions-1.sqlite").unlink(missing_ok=True)
        assert [session.summary.last_turn_end for session in read(home).sessions] in ([], ["error"]), position


def test_after_an_append_only_the_new_frames_are_read_even_by_another_process(home, monkeypatch):
    log = Log(home).calls(300)
    read(home)
    size, opened, real = log.path.stat().st_size, [], digests.open_shared

    class Counting(io.BytesIO):
        def read(self, amount=-1):
            opened.append(len(piece := super().read(amount)))
            return piece

    monkeypatch.setattr(digests, "open_shared", lambda path: Counting(real(path).read()))
    assert read(home).sessions[0].summary.calls == 300 and opened == []
    log.calls(1)
    assert read(home).sessions[0].summary.calls == 301
    assert sum(opened) <= log.path.stat().st_size - size + 512  # and the two fingerprints


def test_a_rewritten_tail_is_read_again(home):
    log, store = Log(home), SessionStore()
    start = log.path.read_bytes()
    log.calls(2)
    assert read(home, store).sessions[0].summary.calls == 2
    log.path.write_bytes(start)
    log.end("interrupted").add("turn/start").add("step/start").add("step/end")
    assert read(home, store).sessions[0].summary.calls == 0


def test_half_an_emoji_is_not_damage(home):
    Log(home, title="cut \ud83d").call("read", file_path="\\ud83d").result("\udc00 😀").end()
    [session] = read(home).sessions
    assert (session.summary.title, session.summary.last_turn_end) == ("cut \ufffd", "completed")


@pytest.mark.parametrize("harm", ["garbage", "rows", "schema", "folder"])
def test_a_damaged_or_foreign_index_changes_no_answer(harm, home):
    Log(home).calls(3)
    before, path = read(home), folders.cache() / "sessions-1.sqlite"
    if harm in ("garbage", "folder"):
        path.unlink()
        path.mkdir() if harm == "folder" else path.write_bytes(b"not a database" * 100)
    else:
        database = sqlite3.connect(path)
        database.executescript(
            {"rows": "UPDATE digests SET body = x'c0'", "schema": "DROP TABLE digests; CREATE TABLE digests (x)"}[harm]
        )
        database.close()
    assert read(home) == read(home) == before


def test_a_deleted_sessions_title_leaves_the_index(home):
    log = Log(home, title="Private plans")
    read(home)
    assert b"Private plans" in (folders.cache() / "sessions-1.sqlite").read_bytes()
    log.path.unlink()
    read(home)
    assert b"Private plans" not in (folders.cache() / "sessions-1.sqlite").read_bytes()


def test_several_commands_share_the_index_at_once(home):
    for _ in range(12):
        Log(home).calls(50).end("error")
    runs = [subprocess.Popen([*places.CLOSEOUT, "app", "--json"], stdout=subprocess.PIPE) for _ in range(5)]
    answers = [json.loads(run.communicate(timeout=100)[0]) for run in runs]
    assert [(answer["sessions"]["open"], answer["complete"]) for answer in answers] == [(12, True)] * 5


def endless(file, piece):
    with zstandard.ZstdCompressor().stream_writer(file, closefd=False) as writer:
        for _ in range(2000):
            writer.write(piece * (1 << 20))


@places.linux_only
@pytest.mark.parametrize(
    ("append", "cause"),
    [
        (lambda file: endless(file, b"x"), "line over the limit of 64 MB"),
        (
            lambda file: file.write(b"\x50\x2a\x4d\x18\xff\xff\xff\x7f") and file.truncate(1 << 31),
            "frame over the limit of 64 MB",
        ),
        (
            lambda file: file.write(zstandard.compress(b'{"type":"x","data":' + b"[" * 10**6 + b"\n")),
            "nested too deeply",
        ),
    ],
)
def test_input_past_a_limit_is_refused_within_a_memory_cap(append, cause, home):
    with Log(home).path.open("ab") as file:
        append(file)
    peak = "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) >> 10)"
    measured = f"from tray_app.cli.main import main; main(['app']); {peak}"
    *report, megabytes = subprocess.check_output([sys.executable, "-c", measured], text=True, timeout=60).splitlines()
    assert cause in "".join(report) and report[0].startswith("Nothing found, but")
    assert int(megabytes) < 300

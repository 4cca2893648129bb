import io
import itertools
import json
import random
import re
import sqlite3
import subprocess
import sys

import msgspec
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import places
from tests.support.logs import Log, frame
from tray_app.dsh import digests, fold, frames, index
from tray_app.dsh.activity import Activity
from tray_app.dsh.sessions import SessionStore
from tray_app.dsh.soundness import Soundness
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
        ("assistant/message", {"usage": {"totalTokens": 9}}),
        ("assistant/message", {"usage": {"inputTokens": 2, "outputTokens": 3}}),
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
        cursor = frames.Cursor()
        digest = shape()
        for stage in stages:
            assert cursor.still_fits(io.BytesIO(stage))
            for lines in frames.new_lines(io.BytesIO(stage), cursor, compressed):
                digest.feed(digest.skim(lines) if len(stages) > 1 else lines)
        getattr(digest, "soundness", Soundness()).required_types.clear()
        return cursor, {**msgspec.structs.asdict(digest), "event_types": None}  # which bulk types are noted varies

    seq = itertools.count()
    rows = [
        [HEADER],
        *(
            [{"type": t, "seq": next(seq), "time": n + 1, "data": d} for t, d in batch]
            for n, batch in enumerate(batches)
        ),
    ]
    plain = "".join(
        json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for batch in rows for row in batch
    ).encode()
    whole = b"".join(frame(*batch) for batch in rows) if compressed else plain
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)), min_size=1, max_size=4)))
    assert fold(*(whole[:cut] for cut in cuts), whole) == fold(whole)


def test_no_flipped_byte_makes_a_failed_session_look_finished(home):
    log = Log(home).end().add("turn/start").end("error").add("step/end")
    sound = log.path.read_bytes()
    last = log.path.read_bytes().rindex(b"\x28\xb5\x2f\xfd")
    for position in range(0, last, 3):
        log.path.write_bytes(sound[:position] + bytes([sound[position] ^ 0x41]) + sound[position + 1 :])
        index.path().unlink(missing_ok=True)
        assert [session.summary.last_turn_end for session in read(home).sessions] in ([], ["error"]), position


def test_after_an_append_only_the_new_frames_are_read_even_by_another_process(home, monkeypatch):
    log = Log(home).calls(300)
    read(home)
    size = log.path.stat().st_size
    opened = []
    real = fold.open_shared

    class Counting(io.BytesIO):
        def read(self, amount=-1):
            piece = super().read(amount)
            opened.append(len(piece))
            return piece

    monkeypatch.setattr(fold, "open_shared", lambda path: Counting(real(path).read()))
    assert read(home).sessions[0].summary.calls == 300
    assert opened == []
    log.calls(1)
    assert read(home).sessions[0].summary.calls == 301
    assert sum(opened) <= log.path.stat().st_size - size + 512  # and the two fingerprints


@pytest.mark.parametrize("helpers", ["work", "die"])
def test_helper_processes_give_the_same_answers(helpers, home, monkeypatch):
    for count in range(6):
        Log(home).calls(count)
    Log(home).path.write_bytes(b"damaged")
    alone = read(home)
    index.path().unlink()
    monkeypatch.setattr(digests, "HEAVY", 0)
    if helpers == "work":
        monkeypatch.setattr(frames, "new_lines", None)  # so that only a helper can read
    else:
        monkeypatch.setenv("PYTHONHOME", str(home))
    (store := SessionStore()).summaries.leaves_heavy_work_to_helpers = True
    assert read(home, store) == alone


def test_damage_anywhere_in_a_long_log_is_found_and_a_torn_end_is_not_damage(home):
    log = Log(home)
    noise = random.Random(1)
    for _ in range(150):
        log.call("read").result(noise.randbytes(3000).hex())
    sound = log.path.read_bytes()
    log.path.write_bytes(sound[:-9])
    assert read(home).sessions[0].summary.calls == 150
    starts = [match.start() for match in re.finditer(re.escape(sound[:4]), sound)]
    for start in starts[3:-3:9]:
        at = start + zstandard.frame_header_size(sound[start:]) + 2  # the top byte of its block's length
        log.path.write_bytes(sound[:at] + b"\x0f" + sound[at + 1 :])
        index.path().unlink()
        assert read(home).sessions == (), start


def test_a_rewritten_tail_is_read_again(home):
    log = Log(home)
    store = SessionStore()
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
    before = read(home)
    path = index.path()
    if harm in ("garbage", "folder"):
        path.unlink()
        if harm == "folder":
            path.mkdir()
        else:
            path.write_bytes(b"not a database" * 100)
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
    assert b"Private plans" in index.path().read_bytes()
    log.path.unlink()
    read(home)
    assert b"Private plans" not in index.path().read_bytes()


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
        (lambda file: file.write(zstandard.compress(b"\n" * 10**8)), "unpacks to more than the limit"),
        (
            lambda file: file.write(zstandard.compress(b'{"type":"x","data":"%s"}\n' % (b"x" * 10**6)) * 2000),
            "unpacks to more than the limit",
        ),
    ],
)
@pytest.mark.thorough
def test_input_past_a_limit_is_refused_within_a_memory_cap(append, cause, home):
    with Log(home).path.open("ab") as file:
        append(file)
    peak = "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) >> 10)"
    measured = f"from tray_app.cli.main import main; main(['app']); {peak}"
    *report, megabytes = subprocess.check_output([sys.executable, "-c", measured], text=True, timeout=60).splitlines()
    assert cause in "".join(report)
    assert report[0].startswith("Not known to be safe")
    assert int(megabytes) < 300


def test_any_bad_byte_in_the_index_costs_only_a_rebuild(home):
    Log(home).calls(3)
    before = read(home)
    path = index.path()
    sound = path.read_bytes()
    schema = sound.index(b"CREATE TABLE")
    for position in [*range(0, 120, 3), *range(schema - 30, schema + 70, 2)]:
        path.write_bytes(sound[:position] + b"\xff" + sound[position + 1 :])
        assert read(home) == before, position
    path.write_bytes(sound[: schema + 3] + b"\xff" + sound[schema + 4 :])
    read(home)
    assert b"CREATE TABLE" in path.read_bytes()
    assert b"Fix login" in path.read_bytes()


def test_a_refresh_under_way_does_not_write_a_deleted_sessions_title_back(home):
    log = Log(home, title="Private plans")
    slow = SessionStore()
    read(home, slow)
    log.calls(1)
    slow.touch()
    slow.read(slow.listing([home / "sessions"]).logs)
    log.path.unlink()
    read(home)
    slow.save()
    assert b"Private plans" not in index.path().read_bytes()


@places.posix_only
@pytest.mark.parametrize("level", range(5), ids=["log", "session", "workspace", "sessions", "home"])
def test_a_dangling_link_counts_as_unread(level, home, closeout, tmp_path):
    log = Log(home)
    link = [log.path, *log.path.parents][level]
    link.rename(tmp_path / "moved")
    link.symlink_to(tmp_path / "unmounted")
    for answer in (closeout("app"), closeout(), closeout("--session", log.id)):
        assert not answer["complete"]
        assert "is a link to something that is not there" in " ".join(answer["skipped"])

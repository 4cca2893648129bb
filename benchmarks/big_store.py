"""Build a heavy session store for speed tests by replicating one real log.

Rows and frame boundaries are the real ones. The turn is repeated with fresh seq, time and turn
numbers, and tool results are padded with standard-library source so that the text compresses
like code. Sizes are skewed: a few sessions are huge, most are small. Good for Closeout's reader;
not meant to be opened by DSH.
"""

from __future__ import annotations

import json
import random
import sysconfig
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zstandard

Row = dict[str, Any]
FIRST_TURN_ONLY = {"system/message", "request/header", "request/context", "session/title"}


def frames(log: Path) -> Iterator[list[Row]]:
    rest = log.read_bytes()
    while rest:
        decoder = zstandard.ZstdDecompressor().decompressobj()
        yield [json.loads(line) for line in decoder.decompress(rest).split(b"\n") if line]
        rest = decoder.unused_data


def padded(row: Row, text: str) -> Row:
    message = {**row["data"]["message"], "content": [{"type": "text", "text": text}]}
    return {**row, "data": {**row["data"], "message": message}}


def grow(header: Row, template: list[list[Row]], size: int, filler: str, rng: random.Random) -> Iterator[bytes]:
    """Yield frame contents, whole turns at a time, until `size` bytes are reached."""
    yield json.dumps(header, separators=(",", ":")).encode() + b"\n"
    seq = turn = 0
    while size > 0:
        turn += 1
        for frame in template:
            lines = []
            for row in (row for row in frame if turn == 1 or row["type"] not in FIRST_TURN_ONLY):
                if row["type"] == "tool/result":
                    start = rng.randrange(len(filler))
                    length = min(50_000, int(rng.lognormvariate(7.8, 1.2)))
                    row = padded(row, filler[start : start + length])
                data = {**row["data"], "turn": turn} if "turn" in row["data"] else row["data"]
                row = {**row, "seq": seq, "time": header["createdAt"] + 500 * seq, "data": data}
                lines.append(json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n")
                seq += 1
            chunk = "".join(lines).encode()
            if chunk:
                size -= len(chunk)
                yield chunk


def build(scenario: Path, home: Path, sessions: int = 200, megabytes: int = 500) -> None:
    """`scenario` is a home with one format 4 session; `megabytes` is the size once decompressed."""
    log = next(scenario.glob("sessions/*/*/session.v4.jsonl.zstd"))
    [header], *template = frames(log)
    filler = "".join(p.read_text("utf-8", "replace") for p in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    rng = random.Random(1)
    compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)
    weights = [rng.lognormvariate(0, 1.2) for _ in range(sessions)]
    for weight in weights:
        session_id = f"session-{uuid.UUID(int=rng.getrandbits(128))}"
        target = home / "sessions" / log.parent.parent.name / session_id / log.name
        target.parent.mkdir(parents=True, exist_ok=True)
        size = int(megabytes * 1e6 * weight / sum(weights))
        chunks = grow({**header, "id": session_id}, template, size, filler, rng)
        target.write_bytes(b"".join(compressor.compress(chunk) for chunk in chunks))


def tenfold(store: Path, home: Path) -> None:
    """Ten of each session, as hard links."""
    for number in range(10):
        for log in store.glob("sessions/*/*/*"):
            folder = home / "sessions" / str(number) / f"{log.parent.name}-{number}"
            folder.mkdir(parents=True)
            (folder / log.name).hardlink_to(log)

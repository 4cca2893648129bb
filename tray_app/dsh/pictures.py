"""The pictures that a session sends to its model with every turn. If one is missing or damaged, each turn fails."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from tray_app.dsh.events import dig, without_lone_surrogates

_ID = re.compile(r"sha256:([0-9a-f]{64})")
_SIGNATURES = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "image/gif": b"GIF8", "image/webp": b"RIFF"}
MARKS = (b'"attachmentId"', b'"op":"replace"', b'"image/offload"')  # A line without one of these changes no picture.


class Picture(Struct, frozen=True, rename="camel"):
    """How a message describes a picture in DSH's attachment store."""

    attachment_id: str = ""
    media_type: str = ""
    bytes: int = 0
    width: int = 0
    height: int = 0


def picture_blocks(data: Any) -> Iterator[dict[str, Any]]:
    """Yields the picture blocks in an event's data. Before format 4, a tool's result wraps its own blocks."""
    content = dig(data, "message", "content") or dig(data, "content")
    for block in content if isinstance(content, list) else ():
        if dig(block, "type") == "image" and isinstance(block.get("attachment"), dict):
            yield block
        elif dig(block, "type") == "tool-result":
            yield from picture_blocks(block)


def picture_in(block: dict[str, Any]) -> Picture | None:
    """Returns None for a picture that DSH no longer sends, or that is described in an unknown way."""
    with contextlib.suppress(msgspec.ValidationError):
        return None if block.get("offloaded") else msgspec.convert(block["attachment"], Picture)
    return None


class Pictures(Struct):
    """The pictures that are still part of a conversation, by the sequence number of their message."""

    by_message: dict[int, list[Picture | None]] = {}

    def __iter__(self) -> Iterator[Picture]:
        for pictures in self.by_message.values():
            yield from filter(None, pictures)

    def take(self, line: bytes) -> None:
        with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
            event = msgspec.json.decode(without_lone_surrogates(line))
            if dig(event, "surfaceOp", "op") == "replace":  # A compaction or a shortened result takes their place.
                self._forget(event["sourceEventSeqs"])
            if event["type"] == "image/offload":
                self._offload(event["data"]["targets"])
            elif event["type"] in ("user/message", "tool/result"):
                pictures = [picture_in(block) for block in picture_blocks(event["data"])]
                if pictures:
                    self.by_message[event["seq"]] = pictures

    def _forget(self, sources: list[int | list[int]]) -> None:
        """Forgets the messages with these numbers. DSH writes a run of numbers as its first and its last."""
        spans = [source if isinstance(source, list) else [source] for source in sources]
        for seq in list(self.by_message):
            if any(span[0] <= seq <= span[-1] for span in spans):
                del self.by_message[seq]

    def _offload(self, targets: list[Any]) -> None:
        for target in targets:
            for index in target["imageIndexes"]:
                self.by_message[target["seq"]][index] = None


@functools.lru_cache(maxsize=4096)
def _fits(picture: Picture, path: Path, _changed_at: int) -> bool:
    import hashlib

    import imagesize

    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != path.name:
        return False
    if not content.startswith(_SIGNATURES.get(picture.media_type, b"")):
        return False
    return imagesize.get(path) in ((picture.width, picture.height), (-1, -1))


def is_stored(picture: Picture, home: Path) -> bool:
    """Whether the home's attachment store has this picture, just as the message describes it."""
    match = _ID.fullmatch(picture.attachment_id)
    if not match:
        return False
    path = home / "attachments" / "v1" / "objects" / match[1][:2] / match[1]
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return status.st_size == picture.bytes and _fits(picture, path, status.st_mtime_ns)

"""Reads a session's last request, answer and error from its log. Nothing stores them."""

import contextlib
import functools
import re
from pathlib import Path

import msgspec

from tray_app.dsh import frames
from tray_app.dsh.digests import describe_damage
from tray_app.dsh.events import dig, without_lone_surrogates
from tray_app.dsh.logs import LogFile
from tray_app.model.problems import Unreadable
from tray_app.model.secrets import mask_prose
from tray_app.model.text import printable, shortened
from tray_app.model.views import LastWords
from tray_app.system.files import open_shared

_MESSAGE = re.compile(rb'^{"type":"(user|assistant)/message".*', re.MULTILINE)
_BY_THE_USER = re.compile(rb'"source":{"kind":"user"(?!,"rpcId":"closeout-)')  # not a prompt that Closeout has sent
_TURN_END = re.compile(rb'^{"type":"turn/end".*', re.MULTILINE)
_QUOTATION = re.compile(r""""[^"]*\s[^"]*"?|'[^']*\s[^']*'|`[^`]*\s[^`]*`|[{“「].*""")
_LENGTH = 300


def _text_of(line: bytes) -> str:
    data = dig(msgspec.json.decode(without_lone_surrogates(line or b"{}")), "data")
    parts = dig(data, "message", "content") or dig(data, "content") or ()
    words = " ".join(str(dig(part, "text")) for part in parts if dig(part, "type") == "text").split(maxsplit=_LENGTH)
    return printable(shortened(mask_prose(" ".join(words[:_LENGTH])), _LENGTH))


@functools.lru_cache(maxsize=200)
def last_error_message(log: LogFile) -> str:
    """Returns DSH's message about the last turn, masked. Quotations are left out, as they may be conversation."""
    line = b"{}"
    with contextlib.suppress(OSError, frames.Damaged, msgspec.DecodeError), open_shared(Path(log.path)) as file:
        for lines in frames.new_lines(file, frames.Cursor(), log.path.endswith(".zstd")):
            line = [line, *_TURN_END.findall(lines)][-1]
        message = dig(msgspec.json.decode(without_lone_surrogates(line)), "data", "reason", "error", "message")
        first_line = str(message or "").partition("\n")[0][:2000]
        return printable(shortened(mask_prose(_QUOTATION.sub("…", first_line)), 160))
    return ""


def last_words(log: LogFile) -> LastWords:
    """Only the tray's windows may show these."""
    request = answer = b""
    try:
        with open_shared(Path(log.path)) as file:
            for lines in frames.new_lines(file, frames.Cursor(), log.path.endswith(".zstd")):
                for message in _MESSAGE.finditer(lines):
                    if message[1] == b"user" and _BY_THE_USER.search(message[0]):
                        request, answer = message[0], b""
                    elif message[1] == b"assistant" and b'{"type":"text","text":' in message[0]:
                        answer = message[0]
    except frames.Damaged as error:
        raise Unreadable(describe_damage(error.kind)) from None
    return LastWords(_text_of(request), _text_of(answer))

"""Reads a session's last request and the answer to it. Only the tray's windows show these, and nothing stores them."""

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
_LENGTH = 300


def _text_of(line: bytes) -> str:
    data = dig(msgspec.json.decode(without_lone_surrogates(line or b"{}")), "data")
    parts = dig(data, "message", "content") or dig(data, "content") or ()
    words = " ".join(str(dig(part, "text")) for part in parts if dig(part, "type") == "text").split(maxsplit=_LENGTH)
    return printable(shortened(mask_prose(" ".join(words[:_LENGTH])), _LENGTH))


def last_words(log: LogFile) -> LastWords:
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

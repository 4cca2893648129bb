"""The companion plugin's socket, through which a host tells what exists only in its memory."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from tray_app.dsh.hosts import Host
from tray_app.model.assets import RESOURCES
from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import msg
from tray_app.system.channel import Absent, Channel
from tray_app.system.files import read_bytes, read_json

PROTOCOL = 1
TIMEOUT = 2.0


class Item(Struct, frozen=True):
    id: str | None = None
    session: str | None = None
    kind: str | None = None


class LoadedSession(Struct, frozen=True):
    id: str
    status: str = ""
    queued: int = 0


class HostMemory(Struct, frozen=True, rename="camel"):
    """A section that this release of DSH cannot give is None, which is not the same as empty."""

    sessions: list[LoadedSession] | None = None
    jobs: list[Item] | None = None
    waiting: list[Item] | None = None
    terminal_pids: list[int | None] | None = None
    schedules: list[Item] | None = None


class Card(Struct, frozen=True):
    protocol: int
    address: str
    token: str

    def connect(self) -> Channel:
        return Channel(self.address, TIMEOUT)

    def request(self, op: str, **fields: object) -> dict[str, object]:
        return {"op": op, "token": self.token, **fields}

    def ask(self, op: str) -> Any:
        with self.connect() as channel:
            channel.send(self.request(op))
            return channel.receive(TIMEOUT).get("result")


def plugin_file(home: Path) -> Path:
    return home / "closeout" / "companion.mjs"


def shipped() -> bytes:
    return (RESOURCES / "companion" / "index.mjs").read_bytes()


def is_current(home: Path) -> bool:
    return read_bytes(plugin_file(home)) == shipped()


def cards_folder(home: Path) -> Path:
    return home / "closeout" / "hosts"


def card_of(host: Host) -> Card | None:
    card = read_json(cards_folder(host.home) / f"{host.pid}.json", Card)
    if card and card.protocol != PROTOCOL:
        raise Unreadable(msg("the companion is from another version of Closeout; install it again"))
    return card


def host_memory(host: Host) -> HostMemory | None:
    """None where the companion does not run. A card alone proves nothing: a killed host leaves its own."""
    try:
        card = card_of(host)
        return msgspec.convert(card.ask("status"), HostMemory) if card else None
    except Absent:
        return None
    except TimeoutError:
        raise Unreadable(msg("no answer within {seconds} s", seconds=round(TIMEOUT))) from None
    except OSError as error:
        raise Unreadable(cause_of(error)) from None
    except msgspec.ValidationError:
        raise Unreadable(msg("the companion's answer was not understood")) from None

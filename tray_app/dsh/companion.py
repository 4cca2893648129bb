"""The companion plugin's socket, through which a host tells what exists only in its memory."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.hosts import Host, endpoints_folder
from tray_app.model.assets import RESOURCES
from tray_app.model.problems import Refused, Unreadable, cause_of
from tray_app.model.secrets import mask_prose
from tray_app.model.text import msg
from tray_app.system.channel import Absent, Channel
from tray_app.system.files import read_bytes, read_json

PROTOCOL = 1
REVISION = 3  # It grows when the companion learns something new. A host keeps the one that it started with.
ROW_ID = "closeout-companion"  # its row in the home's patch
TIMEOUT = 2.0
COMMAND_TIMEOUT = 60.0


class HostItem(Struct, frozen=True, rename="camel"):
    """A job, a schedule or something that waits for the user, as the companion describes it."""

    id: str | None = None
    session: str | None = None
    kind: str | None = None
    description: str = ""
    started_at: float | None = None
    is_long_command: bool = False  # DSH made this command a job only because it ran long.


class LoadedSession(Struct, frozen=True):
    id: str
    status: str = ""
    queued: int = 0


class HostMemory(Struct, frozen=True, rename="camel"):
    """What a host has in its memory. A section is None, not empty, if this release of DSH cannot give it."""

    sessions: list[LoadedSession] | None = None
    jobs: list[HostItem] | None = None
    waiting: list[HostItem] | None = None
    terminal_pids: list[int | None] | None = None
    schedules: list[HostItem] | None = None
    ended_subagents: list[str] | None = None
    revision: int = 1


class Endpoint(Struct, frozen=True, rename="camel"):
    """The file that says how to reach the companion in one host."""

    protocol: int
    address: str
    token: str
    started_at: float = 0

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


def parts_folder(home: Path) -> Path:
    return plugin_file(home).with_name("parts")


def shipped(home: Path) -> dict[Path, bytes]:
    """Returns the files of the companion that comes with this Closeout. The one that loads the others is last."""
    source = RESOURCES / "companion"
    files = [*source.glob("parts/*.mjs"), source / "companion.mjs"]
    return {plugin_file(home).parent / file.relative_to(source): file.read_bytes() for file in files}


def is_current(home: Path) -> bool:
    return all(read_bytes(file) == content for file, content in shipped(home).items())


def endpoint_of(host: Host) -> Endpoint | None:
    endpoint = read_json(endpoints_folder(host.home) / f"{host.pid}.json", Endpoint)
    if endpoint and endpoint.protocol != PROTOCOL:
        raise Unreadable(msg("the companion is from another version of Closeout; install it again"))
    return endpoint


def host_memory(host: Host) -> HostMemory | None:
    """Asks a host's companion for its status. Returns None if the companion does not run there.

    An endpoint file alone proves nothing, since a killed host leaves its file behind.
    """
    try:
        endpoint = endpoint_of(host)
        memory = msgspec.convert(endpoint.ask("status"), HostMemory) if endpoint else None
        if memory and memory.jobs:
            return replace(memory, jobs=[replace(job, description=mask_prose(job.description)) for job in memory.jobs])
        return memory
    except Absent:
        return None
    except TimeoutError:
        raise Unreadable(msg("no answer within {seconds} s", seconds=round(TIMEOUT))) from None
    except OSError as error:
        raise Unreadable(cause_of(error)) from None
    except msgspec.ValidationError:
        raise Unreadable(msg("the companion's answer was not understood")) from None


class CompanionUnavailable(Refused):
    """There is no companion in that host, or it cannot do this."""


@contextlib.contextmanager
def proof_for(home: Path) -> Iterator[str]:
    """Yields the secret that the companion requires before it changes anything in a host.

    The proof is a file that a sandboxed agent could not have made, named after the secret's hash. The companion removes
    the file, and then trusts the connection.
    """
    import hashlib

    secret = os.urandom(16).hex()
    file = endpoints_folder(home) / f"proof-{hashlib.sha256(secret.encode()).hexdigest()}"
    file.touch()
    try:
        yield secret
    finally:
        file.unlink(missing_ok=True)


def command(host: Host, op: str, **fields: object) -> Any:
    """Sends a request that only the user may make, with proof of that, and returns its result."""
    try:
        endpoint = endpoint_of(host)
        if endpoint is None:
            raise Absent
        with endpoint.connect() as channel, proof_for(host.home) as proof:
            channel.send(endpoint.request(op, proof=proof, **fields))
            answer = channel.receive(COMMAND_TIMEOUT)
    except Absent:
        raise CompanionUnavailable(
            msg("this needs the companion plugin; `closeout companion install` adds it")
        ) from None
    except TimeoutError:
        raise Unreadable(msg("no answer within {seconds} s", seconds=round(COMMAND_TIMEOUT))) from None
    if answer.get("error") == "unknown-op":
        raise CompanionUnavailable(msg("the companion is from another version of Closeout; install it again"))
    if answer.get("result") == "unsupported":
        raise CompanionUnavailable(msg("this DSH cannot do that"))
    if "error" in answer:
        raise Refused(msg("DSH refused"))
    return answer.get("result")


def command_any(hosts: Sequence[Host], op: str, **fields: object) -> Host:
    """Sends a command to the first host that can carry it out, and returns that host."""
    unable = CompanionUnavailable(msg("DSH is not running"))
    for host in hosts:
        try:
            command(host, op, **fields)
            return host
        except CompanionUnavailable as error:
            unable = error
    raise unable


def prompt(hosts: Sequence[Host], text: str, session: str | None = None, cwd: Path | None = None) -> Host:
    """Sends a prompt, and returns the host that took it. Without a session, a new one is made in `cwd`."""
    return command_any(hosts, "prompt", session=session, cwd=str(cwd), text=text)

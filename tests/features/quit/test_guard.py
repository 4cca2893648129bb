"""The guard against a socket that plays the companion."""

import json
import socket
import threading
import time
from pathlib import Path

import pytest

from tests.support import places, profile_states
from tests.support.places import until
from tray_app.dsh.hosts import Host
from tray_app.dsh.launches import Launch, LaunchKind
from tray_app.features.guards import guard as guard_module
from tray_app.features.guards.guard import Guard, HeldQuit
from tray_app.system.channel import Channel

pytestmark = places.posix_only


@pytest.fixture
def held(home, stack):
    server = stack.enter_context(socket.socket(socket.AF_UNIX))
    holds = []
    server.bind("host.sock")
    server.listen()
    profile_states.write_json(home / "closeout/hosts/1.json", {"protocol": 1, "address": "host.sock", "token": "t"})
    Guard(
        Host(1, 0, Launch(LaunchKind.TERMINAL), home, True, Path(), None), lambda *event: holds.append(HeldQuit(*event))
    )
    companion = stack.enter_context(server.accept()[0])
    companion.sendall(b'{"event": "quit-held", "id": "q", "holdMs": 60000}\n')
    return until(lambda: holds)[0], companion


def test_keeping_and_answering_never_wait_for_a_dsh_that_is_suspended(held, monkeypatch):
    senders = set()
    send = Channel.send
    monkeypatch.setattr(Channel, "send", lambda *call: senders.add(threading.current_thread()) or send(*call))
    hold, _ = held
    hold.explain("x" * 5_000_000)  # far more than the socket takes, and nobody reads it
    hold.keep()
    hold.answer(False)
    assert threading.current_thread() not in until(lambda: senders)


def test_the_heartbeat_goes_on_by_itself_and_ends_when_the_tray_stops_keeping_it(held, monkeypatch):
    monkeypatch.setattr(guard_module, "ANSWERABLE", 0)
    hold, companion = held
    companion.settimeout(30)
    lines = companion.makefile()
    assert [json.loads(next(lines))["op"] for _ in range(3)] == ["keep"] * 3
    hold.keep()
    time.sleep(guard_module.HEARTBEAT * 3)
    hold.answer(True)
    assert sum(1 for _ in iter(lambda: json.loads(next(lines))["op"], "answer")) <= 1

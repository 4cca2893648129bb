import json
import os
import socket
import time
from unittest.mock import Mock

import psutil
import pytest

from tests.support import places, repos
from tests.support.logs import Log
from tests.support.places import until
from tests.support.profile_states import write
from tray_app.dsh.facts import DshFacts
from tray_app.engine import settings, stored
from tray_app.engine.jobs import Job
from tray_app.features.relay import connection as relay
from tray_app.system import folders, programs


@pytest.mark.parametrize(
    "words",
    [
        "quit",
        "save --push --yes",
        "save --keep-local x",
        "save --repo x",
        "leftovers stop 1",
        "profile rehearse",
        "app --dsh x",
        "--cwd x",
        "--local .",
        "--handoff",
        "plugin keep x",
        "plugin try --yes",
        "plugin try x --yes",
        "session app",
    ],
)
def test_nothing_that_acts_or_names_a_program_is_relayed(words, address, monkeypatch):
    run = Mock()
    monkeypatch.setattr(programs, "run", run)
    request = {"token": address.asking, "words": words.split(), "home": "", "session": ""}
    with socket.create_connection(("127.0.0.1", address.port), timeout=20) as stream:
        stream.sendall(json.dumps(request).encode() + b"\n")
        assert stream.recv(100) == b""
    run.assert_not_called()


@pytest.fixture
def address(home):
    Job("relay", lambda: relay.serve(DshFacts()))
    return until(lambda: stored.load(folders.data() / "relay.json", relay._RelayAddress))


def test_a_wrong_token_or_another_home_gets_no_answer(address, monkeypatch, tmp_path):
    assert relay.ask(["jobs", "--json"]).output.startswith("{")
    with socket.create_connection(("127.0.0.1", address.port), timeout=20) as stream:
        stream.sendall(b'{"token": "x", "words": ["app"], "home": "", "session": ""}\n')
        assert stream.recv(100) == b""
    with monkeypatch.context() as patch:
        patch.setattr(DshFacts, "trusted_homes", [tmp_path / "other"])
        assert relay.ask(["app"]) is None


def test_a_gate_script_is_not_run_for_a_sandboxed_agent(address, home, workspace, monkeypatch, closeout):
    places.program("node")
    write(repos.make(workspace) / "tools" / "rules-audit.js", "require('fs').writeFileSync('ran', '')")
    settings.change(gate_folders=[str(workspace)])
    monkeypatch.setitem(os.environ, "DSH_SESSION_ID", Log(home, workspace).end().id)
    assert "not run for a sandboxed agent" in relay.ask([]).output
    assert not (workspace / "ran").exists()
    closeout("--cwd-from-session")
    assert (workspace / "ran").exists()


def test_an_agent_that_sees_no_host_calls_nothing_about_processes_fine(home, closeout, monkeypatch):
    Log(home).calls(2)
    monkeypatch.setenv("DSH_SHELL", "1")
    answer = closeout("app")
    assert "turn-running" in answer.ids("glance")
    assert "turn-cut" not in answer.ids()
    assert not answer["complete"]
    assert {"processes-unchecked", "leftovers-unchecked"} <= set(answer.ids("skipped"))


def test_slow_connections_are_limited_in_number_and_in_total_time(address, stack):
    def is_closed(stream):
        try:
            stream.sendall(b" ")
        except OSError:
            return True
        return False

    descriptors = len(psutil.Process().net_connections("tcp"))
    slow = [stack.enter_context(socket.create_connection(("127.0.0.1", address.port))) for _ in range(60)]
    time.sleep(0.5)
    accepted = len(psutil.Process().net_connections("tcp")) - descriptors - len(slow)
    assert accepted <= relay.MAX_CONNECTIONS
    until(lambda: sum(map(is_closed, slow)) == len(slow))  # Each keeps sending, and is cut off all the same.
    assert relay.ask(["jobs", "--json"]).code == 0


def test_a_card_with_an_impossible_port_is_not_used():
    write(folders.data() / "relay.json", f'{{"port": {10**30}, "asking": "a", "answering": "b"}}')
    assert relay.ask(["app"]) is None

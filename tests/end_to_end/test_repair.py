import json
import signal
from pathlib import Path

import psutil
import pytest

from tests.support import broken_logs, places, profile_states
from tests.support.commands import shell
from tests.support.mock_model import Reply
from tests.support.places import until
from tray_app.dsh.soundness import Flaw
from tray_app.features.setup import companion_files


def several(log):
    states = places.log_states()
    for fault in (states.log_with_plugin_event, states.log_message_without_id, states.log_sequence_forked):
        fault(log)
    log.last("tool/result")["data"]["message"]["source"]["callId"] = ""
    states.log_repacked(log)


REFUSED = [state for state, by in places.LOG_STATES.items() if by.get(places.NEWEST, {}).get("outcome") == "refused"]


@pytest.mark.parametrize("state", [*REFUSED, "several"])
def test_after_a_repair_dsh_reopens_the_session_with_its_history(state, release, closeout, monkeypatch):
    def repair(log):
        monkeypatch.setenv("DSH_HOME", str(log.home))
        original = log.path.read_bytes()
        answer = closeout("sessions", "repair", log.id, "--dsh", places.dsh(release), "--yes")
        assert answer["results"][0]["outcome"] == "done", answer
        assert (Path(closeout("sessions", "bin")["bin"][0]["path"]) / "0").read_bytes() == original
        assert closeout("sessions", "--dsh", places.dsh(release))["sessions"][0]["reopens"]

    states = places.log_states()
    monkeypatch.setitem(states.CASES, "several", several)
    reopened = states.reopen(str(places.dsh(release)), release, state, then=repair)
    assert reopened["outcome"] == ("read-only" if state.startswith("old_") else "reopens")
    assert list(reopened["history"].values()) == ([1, 1] if state == "log_front_lost" else [2, 3])


@pytest.mark.parametrize("fault", broken_logs.ALL)
def test_dsh_refuses_events_that_do_not_fit_together_and_runs_a_turn_after_the_repair(fault, closeout, monkeypatch):
    def repair(log):
        monkeypatch.setenv("DSH_HOME", str(log.home))
        closeout("sessions", "repair", log.id, "--dsh", places.dsh(), "--yes")

    states = places.log_states()
    arguments = (str(places.dsh()), places.NEWEST, "log_untouched", broken_logs.ALL[fault])
    assert states.reopen(*arguments)["outcome"] == "refused"
    assert (states.reopen(*arguments, then=repair)["outcome"] == "reopens") is (fault in broken_logs.REPAIRABLE)


@pytest.mark.parametrize("state", ["log_picture_gone", "log_of_removed_preset", "log_call_without_result"])
def test_after_a_repair_the_page_can_run_a_turn(state, home, closeout, web, model):
    log = places.log_states().build(state, home, places.NEWEST)
    assert closeout("sessions", "repair", log.id, "--dsh", places.dsh(), "--yes").code == 0
    web().turn(Reply("Carried on."), session=log.id)
    assert "Read the notes" in json.dumps(model.last_request[log.id])


def test_a_lost_picture_is_left_out_without_disturbing_one_that_dsh_has_offloaded(closeout, monkeypatch):
    def lose_two_pictures(log):
        message = log.last("user/message")
        picture = {"attachmentId": "sha256:" + "a" * 64, "mediaType": "image/png", "bytes": 70, "width": 8, "height": 8}
        message["data"]["content"] += [{"type": "image", "attachment": picture}] * 2
        broken_logs.append(log, "image/offload", {"targets": [{"seq": message["seq"], "imageIndexes": [1]}]})

    def repair(log):
        monkeypatch.setenv("DSH_HOME", str(log.home))
        assert closeout("sessions", "repair", log.id, "--dsh", places.dsh(), "--yes").code == 0

    arguments = (str(places.dsh()), places.NEWEST, "log_untouched", lose_two_pictures)
    assert places.log_states().reopen(*arguments, then=repair)["outcome"] == "reopens"


def test_a_session_keeps_a_preset_that_another_profile_has(home, closeout):
    log = places.log_states().build("log_of_removed_preset", home, places.NEWEST)
    other = profile_states.Case(home, "work")
    other.create()
    other.patch.write_text("- insert:\n  - {id: p, name: '@deepseek-ai/dsh-agent-preset', config: {id: code}}\n")
    (home / "profiles/web/package.json").touch()
    assert closeout("sessions", "--dsh", places.dsh())["sessions"][0]["reopens"] is None
    assert closeout("sessions", "repair", log.id, "--dsh", places.dsh(), "--yes").code == 1


def test_a_log_that_dsh_opens_is_left_alone(home, closeout, monkeypatch):
    log = places.log_states().build("log_untouched", home, places.NEWEST)
    monkeypatch.setattr("tray_app.dsh.reopening.broken_relations", lambda _: {Flaw.EVENT_ORDER})  # a wrong judgement
    before = places.tree(home)
    answer = closeout("sessions", "repair", log.id, "--dsh", places.dsh(), "--yes")
    assert "opens it as it is" in answer["results"][0]["text"]
    assert places.tree(home) == before


def test_what_cannot_be_repaired_is_refused_with_the_cause_and_left_as_it_is(home, closeout):
    states = places.log_states()
    log = states.build("log_front_lost", home, places.NEWEST, states.renumber)
    before = places.tree(home)
    for release, cause in ((places.OLDER, "a newer DSH wrote it"), (places.NEWEST, "refused the repaired copy")):
        answer = closeout("sessions", "repair", log.id, "--dsh", places.dsh(release), "--yes")
        assert answer.code == 1
        assert cause in answer["results"][0]["text"]
        assert places.tree(home) == before


@pytest.mark.journey
@pytest.mark.long
def test_a_plugins_own_event_holds_the_quit_and_the_session_carries_on_after_the_repair(
    release, desktop, web, home, model, closeout
):
    note = "ctx.on('tools/execute', (it, go) => (it.agent.session.append('demo/note', {}), go()), {global: true})"
    profile_states.build("stock", home).install(body=note)
    companion_files.install(home)
    screen = desktop()
    host = web(release, on_windows_node=True)
    screen.start_tray()
    session = host.turn(shell("echo done"), Reply("first words"))
    until(lambda: "session-will-not-reopen" in screen.screen["findings"])
    assert "has it loaded" in closeout("sessions", "repair", session, "--yes")["results"][0]["text"]
    host.ctrl_c()
    until(lambda: "Quit DSH? " in screen.text() and "will not reopen after the quit" in screen.text())
    screen.click("^Quit DSH")
    host.process.wait(20)
    assert closeout("sessions", "repair", session, "--yes").code == 0
    web(release).turn(Reply("Carried on."), session=session)
    assert "first words" in json.dumps(model.last_request[session])


@pytest.mark.parametrize(
    ("how", "wrapper"),
    [("SIGTERM", "node {}; true"), ("SIGKILL", "node {}; true"), ("SIGTERM", "exec 3<&0; (node {} <&3 &); sleep 99")],
)
def test_an_mcp_server_behind_a_wrapper_is_a_leftover_once_dsh_has_gone(
    how, wrapper, web, watch, tmp_path, stack, closeout
):
    script = tmp_path / "server.js"
    script.write_text(
        f"require('fs').writeFileSync('{tmp_path}/pid', `${{process.pid}}`); setTimeout(() => {{}}, 90000)\n"
        "process.on('SIGHUP', () => {})\n"
        "require('readline').createInterface(process.stdin).on('line', l => { const {id, params} = JSON.parse(l)\n"
        "const result = {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, tools: [],"
        " serverInfo: {name: 'demo', version: '1'}}\n"
        "if (id !== undefined) console.log(JSON.stringify({jsonrpc: '2.0', id, result})) })"
    )
    config = {"transport": "stdio", "serverName": "demo", "command": "sh", "args": ["-c", wrapper.format(script)]}
    tray = watch()
    host = web(rows=[{"insert": [{"id": "mcp", "name": "@deepseek-ai/dsh-mcp-client", "config": config}]}])
    server = psutil.Process(int(until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())))
    stack.callback(lambda: server.is_running() and server.kill())
    until(lambda: tray.state.hosts)
    assert closeout("leftovers")["leftovers"] == []
    host.process.send_signal(getattr(signal, how))
    host.process.wait(20)
    tray.finds("leftover")
    assert any(server.pid in found["members"] for found in closeout("leftovers")["leftovers"])

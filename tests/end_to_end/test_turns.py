"""A test start holds a conversation, and a fault of Closeout's own plugins is never the profile's."""

import json
import re
import shutil
import time
from pathlib import Path

import pytest

from tests.support import places, profile_states
from tests.support.commands import shell
from tests.support.mock_model import Reply
from tests.support.places import until
from tray_app.dsh.facts import DshFacts
from tray_app.features.setup import companion_files
from tray_app.model.actions import Progress
from tray_app.service import Service

BREAKS_TURNS = "ctx.on('llm/stream', async (options, next) => next())"
WITHOUT = Path(__file__).parents[1] / "support" / "without.mjs"


def rehearse(closeout):
    return closeout("profile", "rehearse", "--dsh", places.dsh())


def projection(wire):
    unit = f"{{ key: 'demo', stateVersion: 1, stateSchema: anything, init: () => 0, apply: n => n + 1, wire: {wire} }}"
    head = "export const inject = ['sessionProjections']\nconst anything = { parse: value => value }"
    return {"head": head, "body": f"ctx.sessionProjections.register({unit})"}


PLUGINS = {
    "passes the stream on": ({"body": "ctx.on('llm/stream', (options, next) => next())"}, "boots"),
    "breaks the stream": ({"body": BREAKS_TURNS}, "fails"),
    "breaks it beside telemetry": (
        {"body": f"setInterval(() => fetch('data:,').catch(() => {{}}), 5).unref(); {BREAKS_TURNS}"},
        "fails",
    ),
    "never answers": ({"body": "ctx.on('tools/execute', () => new Promise(() => {}), { global: true })"}, "fails"),
    "sound projection": (projection("{ viewSchema: anything, view: n => n }"), "boots"),
    "projection of another release": (projection("{ schema: anything, view: n => n }"), "fails"),
}


@pytest.mark.journey(plugin="breaks the stream")
@pytest.mark.parametrize("plugin", PLUGINS)
@pytest.mark.long
def test_a_plugin_that_fails_only_in_use_is_named(plugin, home, closeout):
    code, outcome = PLUGINS[plugin]
    case = profile_states.build("stock", home)
    case.install("dsh-sound")
    case.install(**code)
    answer = rehearse(closeout)
    assert (answer["profile"]["outcome"], answer["profile"]["culprits"]) == (
        outcome,
        ["dsh-demo"] * (outcome == "fails"),
    )
    assert "a turn" not in str(answer["skipped"])


@pytest.mark.parametrize("first", ["", "yield* next();"], ids=["as the provider", "after the answer"])
def test_a_plugin_that_needs_the_network_reaches_nothing_and_is_not_blamed(first, home, closeout, model):
    request = f"await fetch('{model.url}', {{ method: 'POST', body: '{{}}' }})"
    ask = f"ctx.on('llm/stream', async function* (_, next) {{ {first} {request} }})"
    profile_states.build("stock", home).install(body=ask)
    answer = rehearse(closeout)
    assert (answer["profile"]["outcome"], model.last_request) == ("boots", {})
    assert "a turn" in str(answer["skipped"])


@places.posix_only
def test_nothing_is_written_through_a_link_in_the_home(home, tmp_path, closeout):
    profile_states.write(tmp_path / "elsewhere" / "mine.json", "{}")
    (tmp_path / "elsewhere" / "loop").symlink_to(tmp_path / "elsewhere")
    body = "process.getBuiltinModule('fs').writeFileSync(ctx.get('dshHomePath')('storages', 'loop', 'mine.json'), '1')"
    profile_states.build("stock", home).install(body=body)
    (home / "storages").symlink_to(tmp_path / "elsewhere")
    assert rehearse(closeout)["profile"]["outcome"] == "boots"
    assert sorted(file.name for file in (tmp_path / "elsewhere").iterdir()) == ["loop", "mine.json"]
    assert (tmp_path / "elsewhere" / "mine.json").read_text() == "{}"


def test_real_turns_that_fail_show_why_and_lead_to_a_test_start(home, web, closeout):
    profile_states.build("stock", home).install(body=BREAKS_TURNS)
    host = web()
    for _ in range(2):
        host.turn()
    answer = until(lambda: "profile-turns-fail" in closeout("app").ids() and closeout("app"))
    assert "UNKNOWN" not in str(answer["findings"])
    assert "its last turn failed: " in str(answer["findings"])
    assert [row["reopens"] for row in closeout("sessions")["sessions"]] == [None, None]
    assert "Test the next start" in "".join(closeout("end-day", "--dry-run")["plan"])
    assert closeout("profile", "rehearse")["profile"]["culprits"] == ["dsh-demo"]
    assert "profile-turns-fail" not in closeout("app").ids()
    assert [row["reopens"] for row in closeout("sessions")["sessions"]] == [None, None]


def test_another_release_is_tried_in_one_answer(home, web, closeout):
    case = profile_states.build("stock", home)
    host = web()
    host.turn(Reply("Done."))
    closeout("quit", "--yes", "--force")
    case.install(body="throw new Error('too old')")
    older = places.dsh(places.OLDER)
    action = Service().try_release(older, None)
    for said in (
        str(closeout("profile", "rehearse", "--dsh", older)["findings"]),
        str(list(map(str, action.run(action.plan(), Progress()).lines))),
    ):
        assert ("dsh-demo" in said, "a newer DSH wrote it" in said) == (True, True), said


def parts_used_by(*scripts):
    """The members of the context and the services that these scripts name."""
    code = "".join(script.read_text() for script in scripts)
    members = re.findall(r"\bctx\.(\w+)", code)
    services = re.findall(r"\.get\('(\w+)'\)", code)
    return {*members, *services, *map(".".join, re.findall(r"\.get\('(\w+)'\)\??\.(\w+)", code))}


def wrapped(script, part, throws):
    real = script.rename(script.with_name("real.mjs"))
    script.write_text(
        f"import {{ without }} from '{WITHOUT.as_uri()}'\nimport * as real from './{real.name}'\n"
        f"export const apply = (ctx, config) => real.apply(without(ctx, '{part}', {json.dumps(throws)}), config)\n"
    )


PROBE = places.ROOT / "resources" / "rehearsal"
CONTROLLER = {f"sessionController.{name}" for name in ("create", "prompt", "follow")}


@pytest.mark.parametrize("throws", [True, False])
@pytest.mark.parametrize(
    "part", sorted(parts_used_by(PROBE / "probe.mjs", PROBE / "turn.mjs") | CONTROLLER | {"on", "root"})
)
def test_the_probe_survives_any_missing_part(part, throws, home, tmp_path, closeout, monkeypatch):
    wrapped(shutil.copytree(PROBE, tmp_path / "resources" / "rehearsal") / "probe.mjs", part, throws)
    monkeypatch.setattr("tray_app.dsh.throw_away.RESOURCES", tmp_path / "resources")
    profile_states.build("one_plugin", home)
    answer = rehearse(closeout)
    assert (answer["profile"]["source"], answer["profile"]["outcome"]) == ("rehearsed", "boots"), answer
    if part in CONTROLLER | {"on", "sessionController"}:
        assert "rehearsal-partial" in answer.ids()


@pytest.mark.parametrize("throws", [True, False])
@pytest.mark.parametrize("part", sorted(parts_used_by(*places.ROOT.glob("resources/companion/**/*.mjs"))))
def test_dsh_starts_works_and_quits_whatever_the_companion_lacks(part, throws, home, workspace, web, watch, closeout):
    companion_files.install(home)
    tray = watch()
    time.sleep(0.5)  # The tray first brings an installed companion up to date.
    wrapped(companion_files.plugin_file(home), part, throws)
    host = web()
    host.turn(shell("echo 1 > made"), Reply("Done."))
    assert (workspace / "made").exists()
    until(lambda: "turn-running" not in closeout("app").ids())
    assert closeout("app").ids("must") == []
    assert tray.state is not None
    assert closeout("quit", "--yes").code == 0
    assert DshFacts().hosts == []


def test_dsh_starts_and_works_when_a_part_of_the_companion_is_deleted(release, home, web, closeout):
    companion_files.install(home)
    (home / "closeout" / "parts" / "memory.mjs").unlink()
    web(release).turn(Reply("Done."))
    assert "no-companion" in closeout("app").ids()
    assert closeout("companion", "status")["current"] is False


def test_a_session_whose_provider_is_gone_is_not_said_to_reopen(home, web, closeout):
    case = profile_states.build("stock", home)
    host = web()
    host.turn(Reply("Done."))
    until(lambda: "turn-running" not in closeout("app").ids())
    closeout("profile", "rehearse")
    assert [row["reopens"] for row in closeout("sessions")["sessions"]] == [True]
    case.patch.write_text("- {id: llm-deepseek, disabled: true}\n")
    closeout("profile", "rehearse")
    assert [row["reopens"] for row in closeout("sessions")["sessions"]] == [None]

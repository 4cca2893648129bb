"""A rehearsal ends at a DSH that can be used, and a broken one can be started in safe mode."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support import places, profile_states
from tests.support import unusable_states as states
from tests.support.logs import Log
from tests.support.places import until
from tests.support.web_host import free_port
from tray_app.features.setup import companion_files
from tray_app.system import folders
from tray_app.system.headless import find_browser


@pytest.fixture
def dsh(monkeypatch):
    places.need(find_browser(), "a browser that is built on Chromium")
    return places.dsh_as_files(monkeypatch)


@pytest.fixture
def quits_dsh(stack, monkeypatch):
    """For tests in which Closeout starts DSH."""
    monkeypatch.setattr("tray_app.system.programs.open_in_browser", lambda _: None)
    monkeypatch.setenv("DSH_TELEMETRY_DISABLED", "1")
    monkeypatch.setenv("TERM", "dumb")
    stack.callback(subprocess.run, [*places.CLOSEOUT, "quit", "--yes", "--force"], capture_output=True, timeout=99)


def pin_port(case):
    port = free_port()
    profile_states.write(
        case.home / "cordis.patch.yml", f"- id: webserver\n  config: {{host: 127.0.0.1, port: {port}}}\n"
    )


def good_states():
    return [
        path for path in folders.data().glob("snapshots/*/*.json") if not json.loads(path.read_text())["was_broken"]
    ]


OBSERVED = {
    "browser_half_sound": ("boots", []),
    "browser_half_under_old_name": ("fails", ["dsh-demo"]),
    "browser_half_waits_for_service": ("fails", ["dsh-demo"]),
    "browser_half_throws": ("fails", ["dsh-demo"]),
    "default_preset_gone": ("boots", []),
    "default_preset_gone_in_patch": ("fails", []),
    "plugin_breaks_new_sessions": ("fails", ["dsh-demo"]),
    "preset_does_not_mount": ("degraded", []),
    "tool_name_taken": ("degraded", ["dsh-other"]),
    "two_plugins_broken_by_update": ("degraded", ["dsh-demo", "dsh-other"]),
    "two_plugins_exit": ("fails", ["dsh-demo", "dsh-other"]),
}


@pytest.mark.parametrize("state", OBSERVED)
@pytest.mark.journey(state="browser_half_under_old_name")
@pytest.mark.long
def test_a_rehearsal_tells_whether_dsh_can_be_used(state, home, dsh, closeout):
    states.build(getattr(states, state), home)
    answer = closeout("profile", "rehearse", "--dsh", dsh)
    outcome, culprits = OBSERVED[state]
    assert (answer["profile"]["outcome"], sorted(answer["profile"]["culprits"])) == (outcome, culprits), answer
    assert "rehearsal-partial" not in answer.ids()
    assert bool(good_states()) is (outcome != "fails")


@pytest.mark.parametrize(
    "state", ["browser_half_sound", "browser_half_under_old_name", "browser_half_waits_for_service"]
)
@pytest.mark.parametrize("any_release", [places.FROM_NPM], indirect=True)
def test_the_page_of_an_early_release_is_checked_too(state, any_release, home, closeout):
    states.build(getattr(states, state), home)
    answer = closeout("profile", "rehearse", "--dsh", places.dsh(any_release))
    assert (answer["profile"]["outcome"], answer["profile"]["culprits"]) == OBSERVED[state], answer
    assert "page" not in str(answer["skipped"])
    assert "did not check a turn" in str(answer["skipped"])  # This release has no way to play one.


@pytest.mark.parametrize(
    ("state", "outcome", "culprits"),
    [
        ("browser_half_sound", "boots", []),
        ("default_preset_gone", "fails", []),
        ("tool_name_taken", "degraded", ["dsh-other"]),
        ("two_plugins_broken_by_update", "fails", ["dsh-demo", "dsh-other"]),
    ],
)
def test_a_fault_that_a_stock_profile_has_too_is_not_blamed_on_the_profile(state, outcome, culprits, home, closeout):
    states.build(getattr(states, state), home)
    profile_states.write(home / "repair.yml", "- {id: session-title-llm, disabled: true}\n")
    answer = closeout("profile", "rehearse", "--dsh", places.dsh(places.OLDER), "--patch", home / "repair.yml")
    assert (answer["profile"]["outcome"], sorted(answer["profile"]["culprits"])) == (outcome, culprits), answer


def test_without_a_browser_the_page_is_said_to_be_unchecked(home, dsh, closeout, monkeypatch):
    monkeypatch.setattr("tray_app.system.headless.find_browser", lambda: None)
    states.build(states.browser_half_under_old_name, home)
    assert "the page" in closeout("profile", "rehearse", "--dsh", dsh).one("rehearsal-partial")["text"]


def test_a_fix_is_confirmed_by_a_rehearsal_and_not_by_the_files(home, dsh, closeout):
    case = states.build(states.browser_half_waits_for_service, home)
    closeout("profile", "rehearse", "--dsh", dsh)
    case.patch.write_text("# an edit that fixes nothing\n[]\n")
    assert closeout("profile", "check", "--dsh", dsh).ids("glance") == ["profile-may-fail"]
    assert closeout("plugin", "disable", "dsh-demo", "--dsh", dsh, "--yes").code == 0
    answer = closeout("profile", "check", "--dsh", dsh)
    assert (answer["verdict"], answer["profile"]["source"]) == ("safe-exit", "rehearsed")


@pytest.mark.journey
@pytest.mark.timeout(600)
@pytest.mark.long
def test_a_failed_start_names_its_plugin_and_safe_mode_has_the_same_sessions(
    home, closeout, quits_dsh, workspace, monkeypatch
):
    dsh = places.dsh_as_files(monkeypatch)
    case = profile_states.build("stock", home)
    mark = f"process.getBuiltinModule('fs').mkdirSync('{workspace.as_posix()}/sound', {{recursive: true}})"
    case.install("dsh-sound", body=f"if (!process.env.CLOSEOUT_REHEARSAL) {mark}")
    case.install(body="process.exit(1)")
    pin_port(case)
    companion_files.install(home)  # Windows has no other way to quit DSH.
    log = Log(home, workspace, isSeeded=False, delegationDepth=0).end()
    assert "dsh-demo" in closeout("start", "--dsh", dsh, "--yes")["results"][0]["text"]
    shutil.rmtree(workspace / "sound", ignore_errors=True)
    before = places.tree(case.dir)
    assert "without dsh-demo" in closeout("start", "--safe", "--dsh", dsh, "--yes")["results"][0]["text"]
    assert (workspace / "sound").exists()
    assert log.id in (home / "storages" / "workspace.json").read_text("utf-8")
    assert places.tree(case.dir) == before
    answer = closeout("app")
    assert "safe-mode" in answer.ids()
    assert (answer["profile"]["dir"], answer["profile"]["ok"]) == (str(case.dir), False)
    closeout("quit", "--yes", "--force")
    assert "--profile web" in "".join(closeout("start", "--dry-run")["plan"])


def test_safe_mode_also_starts_with_a_damaged_patch(home, dsh, closeout, quits_dsh):
    case = profile_states.build("one_plugin", home)
    case.patch.write_text("- id: 'open\n")
    pin_port(case)
    assert closeout("start", "--safe", "--dsh", dsh, "--yes").code == 0
    assert case.patch.read_text() == "- id: 'open\n"


def test_safe_mode_starts_when_the_homes_default_preset_is_gone(home, dsh, closeout, quits_dsh):
    pin_port(profile_states.build("stock", home))
    with (home / "cordis.patch.yml").open("a") as patch:
        patch.write("- id: agent-preset-registry\n  config: {selectedDefault: vanished}\n")
    assert closeout("start", "--safe", "--dsh", dsh, "--yes").code == 0


def test_a_part_of_dsh_itself_cannot_be_disabled(home, closeout):
    profile_states.build("stock", home)
    assert "part of DSH itself" in closeout("plugin", "disable", profile_states.BASE, "--yes")["results"][0]["text"]


def test_a_crash_at_start_outranks_the_files_until_something_changes(home, dsh, closeout):
    case = profile_states.build("stock", home)
    case.install(body="if (!process.env.CLOSEOUT_REHEARSAL) setTimeout(() => process.exit(1), 1500)")
    companion_files.install(home)
    command = [places.node(), dsh, "web", "--no-open", "--port", str(free_port())]
    assert subprocess.run(
        command, capture_output=True, timeout=60, env=os.environ | {"DSH_TELEMETRY_DISABLED": "1"}
    ).returncode
    for verb in ("check", "rehearse"):
        profile = closeout("profile", verb, "--dsh", dsh)["profile"]
        assert (profile["ok"], profile["source"]) == (False, "started")
    case.set_bundles(profile_states.BASE, profile_states.WEB_APP)
    assert "profile-may-fail" in closeout("profile", "check", "--dsh", dsh).ids("glance")
    assert closeout("profile", "rehearse", "--dsh", dsh)["profile"]["ok"]


def test_a_second_dsh_on_a_taken_port_is_no_failed_start(home, web, closeout):
    profile_states.build("stock", home)
    companion_files.install(home)
    host = web()
    second = [places.dsh(), "web", "--no-open", "--port", host.url.rpartition(":")[2]]
    assert subprocess.run(second, capture_output=True, timeout=60).returncode
    host.ctrl_c()
    until(lambda: not host.is_running)
    assert closeout("profile", "check", "--dsh", places.dsh())["profile"]["ok"]


def test_a_trial_works_with_a_pinned_port_and_a_refused_one_shows_the_error(home, web, closeout, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{places.NODE_TOOLS}{os.pathsep}{os.environ['PATH']}")
    profile_states.write(tmp_path / "user/.npmrc", f"registry=http://127.0.0.1:{free_port()}/\n")
    case = profile_states.build("stock", home)
    port = free_port()
    profile_states.write(case.patch, f"- id: webserver\n  config:\n    host: 127.0.0.1\n    port: {port}\n")
    web(port=port)
    sound = case.bundle(tmp_path / "sound", "dsh-sound")
    broken = case.bundle(tmp_path / "broken", "dsh-broken", body="throw new Error('no licence')")
    assert closeout("plugin", "try", sound, typing=["dsh-sound"]).code == 0
    assert "no licence" in closeout("plugin", "try", broken, typing=["dsh-broken"])["error"]

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
from pathlib import Path

import psutil
import pytest
import zstandard

from tests.support import boot_oracle, places, profile_states
from tests.support.logs import Log
from tests.support.places import until
from tests.support.profile_states import write
from tests.support.web_host import free_port
from tray_app.dsh import throw_away
from tray_app.engine import settings
from tray_app.features.startup import observing
from tray_app.model.actions import Progress
from tray_app.system import folders, private_folders

RECORDED = json.loads(Path(boot_oracle.__file__).with_name("boot_outcomes.json").read_bytes())


@pytest.fixture(autouse=True)
def own_temp(tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    monkeypatch.setattr(tempfile, "tempdir", None)


@pytest.fixture
def profile(closeout, tmp_path):
    def run(verb, case, *words, release=places.NEWEST):
        write(tmp_path / "repair.yml", RECORDED["hosts"].get(release, {}).get("repair_overlay") or "[]")
        where = (
            "--profile",
            case.dir,
            "--cwd",
            case.launch_dir,
            "--dsh",
            places.dsh(release),
            "--patch",
            tmp_path / "repair.yml",
        )
        return closeout("profile", verb, *where, *words)

    return run


def traces(tmp_path):
    def belongs(process):
        return str(private_folders.root()) in (process.info["environ"] or {}).get("HOME", "")

    folders = [*(tmp_path / "temp").iterdir(), *private_folders.root().glob("*/")]
    return [*folders, *filter(belongs, psutil.process_iter(["environ"]))]


# DSH 0.2 comes up in these states, which the recording calls degraded. But it cannot create a session.
NO_NEW_SESSION = (
    "attachments_switched_off",
    "log_in_other_workspace_folder",
    "log_unpacked_beside_itself",
    "patch_partial_model_config",
    "workspace_record_lacks_fields",
    "workspace_store_foreign",
    "workspace_store_zeroed",
)


@pytest.mark.parametrize("state", NO_NEW_SESSION)
def test_real_dsh_creates_no_session_in_the_states_that_a_rehearsal_fails_for_that(state, home, web):
    profile_states.build(state, home)
    host = web()
    with pytest.raises((AssertionError, urllib.error.HTTPError)):
        host.rpc("session/create", request={"cwd": str(host.cwd)})


@pytest.mark.parametrize("state", RECORDED["cases"])
@places.posix_only
def test_a_rehearsal_agrees_with_a_real_start_and_leaves_nothing(state, release, home, profile, tmp_path):
    case = profile_states.build(state, home)
    before = places.tree(home)
    answer = profile("rehearse", case, release=release)

    is_unusable = state in NO_NEW_SESSION and release == places.NEWEST
    expected = "fails" if is_unusable else RECORDED["cases"][state][release]["outcome"]
    assert (answer["profile"]["source"], answer["profile"]["outcome"]) == ("rehearsed", expected)
    if state in ("apply_throws", "apply_never_returns", "background_rejection", "service_never_comes"):
        assert answer["profile"]["culprit"] == "dsh-demo"
    assert places.tree(home) == before
    assert traces(tmp_path) == []


FROM_MANIFEST_OR_PATCH = [
    state
    for state, recorded in RECORDED["cases"].items()
    if "fails" in (recorded[release]["outcome"] for release in places.RELEASES)
    and state.startswith(("manifest_", "bundles_", "official_", "removed_", "patch_", "home_patch_", "settings_"))
]


@pytest.mark.parametrize("state", FROM_MANIFEST_OR_PATCH)
@pytest.mark.journey(state="patch_empty")
def test_healthy_broken_restored_and_then_dsh_starts(state, release, home, profile, web):
    if RECORDED["cases"][state][release]["outcome"] != "fails":
        pytest.skip("this release starts in that state")
    case = profile_states.Case(home, "mine" if state == "manifest_missing_custom" else "web")
    case.create()
    assert profile("rehearse", case, release=release)["profile"]["outcome"] == "boots"
    profile_states.CASES[state](case)
    assert profile("check", case, release=release)["verdict"] == "no-exit"
    assert profile("restore", case, "--yes", release=release)["profile"]["ok"]
    assert web(release, profile=case.profile).is_running


def test_a_result_holds_for_its_exact_state_and_the_culprit_can_be_switched_off(home, profile):
    case = profile_states.build("background_rejection", home)
    assert "--switch-off dsh-demo" in profile("rehearse", case)["must"][0]["next"]
    assert profile("check", case)["profile"]["source"] == "rehearsed"
    assert profile("restore", case, "--switch-off", "dsh-demo", "--yes")["profile"]["source"] == "rehearsed"
    assert profile("check", case)["profile"]["outcome"] == "boots"
    assert profile("restore", case, "--undo", "--yes")["profile"]["outcome"] == "fails"
    write(case.modules / "dsh-demo" / "index.js", "export function apply() {}")
    assert profile("check", case)["profile"]["source"] == "read"


@pytest.mark.journey
def test_the_copy_has_no_keys_and_one_conversation_and_snapshots_are_private(home, profile, tmp_path, monkeypatch):
    sleeper = json.dumps([sys.executable, "-c", "import time; time.sleep(60)"])
    body = f"""
      fs.writeFileSync('{tmp_path.as_posix()}/env', JSON.stringify(process.env))
      fs.cpSync(process.env.DSH_HOME, '{tmp_path.as_posix()}/copy', {{ recursive: true }})
      const [python, ...words] = {sleeper}
      spawn(python, words, {{ detached: true, stdio: 'ignore' }})"""
    case = profile_states.build("stock", home)
    case.install(head="import fs from 'node:fs'\nimport { spawn } from 'node:child_process'", body=body)
    Log(home, title="SECRET", minutes_ago=10).end()
    Log(home, title="newest", isSeeded=False, delegationDepth=0).end()
    write(home / ".env", "DEEPSEEK_API_KEY=SECRET\nDATABASE=SECRET\n")
    write(home / ".credentials.yaml", "version: 1\nrefs:\n  A_KEY: SECRET\n")
    (home / ".credentials.yaml").chmod(0o600)
    monkeypatch.setenv("OTHER_API_KEY", "SECRET")
    assert profile("rehearse", case)["profile"]["outcome"] == "boots"
    assert traces(tmp_path) == []
    assert "SECRET" not in (tmp_path / "env").read_text("utf-8") + repr(places.tree(tmp_path / "copy")) + repr(
        places.tree(folders.data())
    )
    logs = [zstandard.open(log).read() for log in (tmp_path / "copy").rglob("*.zstd")]
    assert (len(logs), any(b"SECRET" in log for log in logs)) == (2, False)
    [snapshot] = folders.data().glob("snapshots/*/*.json")
    assert snapshot.stat().st_mode & 0o077 == 0 or sys.platform == "win32"  # There the folder's rights hold.
    assert not [name for name in json.loads(snapshot.read_text())["files"] if "env" in name or "cred" in name]


def test_a_restore_says_what_changed_and_what_it_will_install(home, profile):
    case = profile_states.build("one_plugin", home)
    profile("rehearse", case)
    case.create()
    (case.modules / "dsh-demo").rename(home / "gone")
    changes = "\n".join(profile("restore", case, "--dry-run")["plan"])
    assert "dsh-demo was removed" in changes
    assert "dsh-demo will be installed" in changes


def test_a_hang_is_a_failure_with_its_culprit(home, profile, monkeypatch, tmp_path):
    monkeypatch.setattr(observing, "PATIENCE", 10)
    answer = profile("rehearse", profile_states.build("apply_never_returns", home))
    assert (answer["profile"]["outcome"], answer["profile"]["culprit"], traces(tmp_path)) == ("fails", "dsh-demo", [])


@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_cancelled_or_killed_rehearsal_leaves_nothing(how, home, spawn, tmp_path, closeout):
    profile_states.build("apply_never_returns", home)
    command = spawn(*places.CLOSEOUT, "profile", "rehearse", "--dsh", places.dsh(), stdout=subprocess.PIPE)
    until(lambda: len(traces(tmp_path)) > 1)
    time.sleep(1)
    assert not [
        process
        for process in closeout("app")["processes"]
        if process["pid"] in {child.pid for child in psutil.Process(command.pid).children()}
    ]
    command.send_signal(getattr(signal, how))
    assert (b"No test start was possible: it was cancelled" in command.communicate(timeout=30)[0]) == (how == "SIGINT")
    if how == "SIGKILL":
        until(lambda: len(traces(tmp_path)) == 1)  # DSH ends itself, and the folder goes with the next rehearsal
        throw_away.sweep()
    assert traces(tmp_path) == []


def test_without_a_dsh_it_says_not_rehearsed_and_why(home, closeout, monkeypatch):
    profile_states.build("stock", home)
    monkeypatch.setenv("PATH", os.devnull)
    answer = closeout("profile", "rehearse")
    assert (answer.code, answer["profile"]["source"]) == (1, "read")
    assert "no dsh to run" in answer["notRehearsed"]


def test_the_tray_warns_while_dsh_is_up_restores_and_rehearses_after_consent(desktop, web, home):
    screen = desktop()
    host = web()
    screen.start_tray()
    until(lambda: list(folders.data().glob("snapshots/*/*.json")))
    patch = home / "profiles" / "web" / "cordis.patch.yml"
    healthy = patch.read_bytes()
    patch.write_text("- id: 'open\n")
    until(lambda: screen.screen["badge"] == ["alert", 0] and "Do not quit yet" in "".join(screen.notifications()))
    screen.click_icon()
    screen.click("^Fix…")
    screen.click("^Restore the last good state")
    screen.screenshot("restore")
    screen.click("^Restore$")
    until(lambda: screen.screen["badge"] == ["plain", 0])
    assert patch.read_bytes() == healthy
    assert host.is_running

    screen.click("^Test the start")
    screen.click("^Test$")
    until(lambda: "Profile web starts (tested" in screen.text("Startup"))
    assert not settings.load_or_defaults().rehearse_automatically
    settings.change(rehearse_automatically=True)
    profile_states.Case(home).bundle(home / "mine", body="if (process.env.CLOSEOUT_REHEARSAL) throw new Error('no')")
    patch.write_text(profile_states.insert("mine", str(home / "mine" / "index.js")))
    until(lambda: "profile-degraded" in screen.screen["findings"])


def test_a_failure_has_its_culprit_its_masked_output_and_what_changed(any_release, home, profile):
    case = profile_states.build("stock", home)
    profile("rehearse", case, release=any_release)
    case.install(body="throw new Error('no licence for password=hunter2')")
    [found] = [
        it for it in profile("rehearse", case, release=any_release)["findings"] if it["group"] in ("must", "glance")
    ]
    assert "dsh-demo" in found["text"]
    assert "no licence for password=***" in found["details"][0]
    assert "dsh-demo was added" in found["details"][1]
    assert "hunter2" not in repr(places.tree(folders.data()))


def test_a_result_lapses_with_a_file_that_the_start_read_and_not_with_a_new_session(home, profile):
    case = profile_states.build("js_reads_file_in_home", home)
    profile("rehearse", case)
    Log(home).end()
    assert profile("check", case)["profile"]["source"] == "rehearsed"
    (home / "persona.txt").unlink()
    assert profile("check", case)["profile"]["source"] == "read"


def test_what_the_quit_releases_is_no_obstacle_and_the_answer_outlasts_the_host(any_release, home, web, closeout):
    case = profile_states.build("plugin_lock_stale", home)
    port = free_port()
    (home / "demo" / "board.lock").unlink()
    write(case.patch, f"- id: webserver\n  config:\n    host: 127.0.0.1\n    port: {port}\n")
    host = web(any_release, port=port)
    assert closeout("profile", "rehearse")["profile"]["outcome"] == "boots"
    host.ctrl_c()
    host.process.wait(20)
    assert closeout("app")["profile"]["source"] == "rehearsed"


def test_a_new_plugin_is_offered_a_rehearsal_until_the_answer_is_never(home, watch):
    case = profile_states.build("stock", home)
    settings.change(dsh_command=str(places.dsh()))
    tray = watch()
    tray.finds("profile")
    case.install()
    [offer] = until(lambda: [notice.offer for notice in tray.notices if notice.offer])
    offer.run(offer.plan().with_selection(lambda step: "offer_rehearsals" in step.id), Progress())
    assert not settings.load_or_defaults().offer_rehearsals

"""The file check against what real DSH did with each state (tests/support/boot_outcomes.json)."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support import boot_oracle, places, profile_states
from tests.support.places import stand_in_for
from tests.support.profile_states import insert, write
from tray_app.dsh.profile.bundles import _satisfies

RECORDED = json.loads(Path(boot_oracle.__file__).with_name("boot_outcomes.json").read_bytes())["cases"]
TAKE_RUNNING_CODE = {
    "apply_throws",
    "apply_never_returns",
    "apply_exits",
    "background_rejection",
    "service_never_comes",
    "plugin_lock_stale",
}


@pytest.fixture
def check(closeout, tmp_path):
    def run(case, release=places.NEWEST):
        dsh = ("--dsh", stand_in_for(release, tmp_path / f"wheel{len(list(tmp_path.iterdir()))}")) if release else ()
        return closeout("profile", "check", "--profile", case.dir, "--cwd", case.launch_dir, *dsh)

    return run


def build(state, home):
    try:
        return profile_states.build(state, home)
    except OSError as error:
        pytest.skip(f"this system cannot make the state: {error}")


@pytest.mark.parametrize("state", sorted(set(RECORDED) - TAKE_RUNNING_CODE))
def test_the_files_tell_what_dsh_did(state, release, home, check):
    if state in ("key_store_readable", "key_store_open_to_others") and sys.platform == "win32":
        pytest.skip("DSH does not look at modes on Windows")
    case = build(state, home)
    recorded = RECORDED[state][release]
    before = places.tree(home)
    answer = check(case, release)
    breaks_tools = "tool calls cannot work" in recorded["line"]
    assert answer["profile"]["outcome"] == recorded["outcome"], answer["findings"]
    assert answer["profile"]["ok"] == (recorded["outcome"] != "fails" and not breaks_tools) == (not answer["must"])
    assert places.tree(home) == before


@pytest.mark.parametrize("state", sorted(TAKE_RUNNING_CODE))
def test_faults_in_plugin_code_are_left_to_the_rehearsal_and_the_report_says_so(state, home, check):
    assert "(no test start was run)" in check(build(state, home)).one("profile")["text"]


def test_a_fault_has_its_file_line_cause_and_fix_and_never_the_content(home, check):
    case = build("stock", home)
    write(case.patch, "- id: a\n  key: sk-SECRET\n  key: sk-SECRET\n")
    write(home / ".env", "A=1\n\nPYTHONPATH=SECRET\n")
    answer = check(case)
    patch, env = (finding for finding in answer["findings"] if finding["id"] == "profile-fails")
    assert f"{case.patch}, line 3: the same key is given twice" in patch["text"]
    assert "restore" in patch["next"]
    assert "line 3: it sets PYTHONPATH" in env["text"]
    assert "SECRET" not in json.dumps(answer)


def test_an_unknown_release_gets_the_worse_answer_and_the_reason(home, check, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "worse case" in check(build("declared_not_installed", home), None).one("profile-fails")["details"][-2]


def test_only_a_plugin_that_nothing_loads_is_named(home, check):
    case = build("installed_not_enabled", home)
    case.depend("left-pad")
    profile_states.package(case.modules / "left-pad", "left-pad", "")
    assert check(case).one("plugin-not-loaded")["next"] == "dsh plugin --profile web remove dsh-demo"
    write(case.patch, insert("demo", "dsh-demo"))
    assert "plugin-not-loaded" not in check(case).ids()


@pytest.mark.parametrize("text", ["[" * 100_000 + "]" * 100_000, "a: " * 4_000_000], ids=["deep", "large"])
def test_a_patch_past_the_limits_is_not_checked(text, home, check):
    case = build("stock", home)
    write(case.patch, text)
    answer = check(case)
    assert (answer["profile"]["ok"], answer.ids()) == (None, ["profile-unchecked"])


@pytest.mark.parametrize(
    ("version", "wanted", "fits"),
    [
        ("0.2.0-rc.1", "^0.1.0", False),
        ("0.2.1-rc.2", "^0.1.0 || ^0.2.0", True),
        ("0.2.1-rc.2", "*", True),
        ("0.2.1-rc.2", ">=0.2.1", False),
        ("0.2.1", "nonsense", False),
    ],
)
def test_ranges_are_read_as_npm_reads_them(version, wanted, fits):
    assert _satisfies(version, wanted) is fits


@pytest.mark.parametrize(
    "state",
    [
        "key_store_lock_empty",
        "fallback_copied_as_folder",
        "log_unpacked_beside_itself",
        "log_in_other_workspace_folder",
    ],
)
def test_a_lock_or_a_stray_is_settled_by_moving_it_and_nothing_is_lost(state, home, check, closeout, tmp_path):
    case = build(state, home)
    contents = sorted(filter(None, places.tree(home).values()))
    assert check(case, places.OLDER).one("profile-fails")["next"].startswith("closeout settle profile-fails")
    older = stand_in_for(places.OLDER, tmp_path / "older")
    assert closeout("settle", "profile-fails", "--profile", case.dir, "--dsh", older, "--yes").code == 0
    assert check(case, places.OLDER)["profile"]["outcome"] == "boots"
    assert set(contents) <= set(places.tree(home).values())


def test_the_lock_of_a_running_host_is_no_obstacle_and_another_processes_is(home, check, host):
    case = build("stock", home)
    lock = home / ".credentials.yaml.lock"
    lock.write_text(f"{host().pid}\n")
    assert check(case)["profile"]["outcome"] == "boots"
    lock.write_text(f"{os.getpid()}\n")
    assert check(case)["profile"]["outcome"] == "fails"


def test_a_plugin_that_provides_the_service_may_take_a_core_rows_place(home, check):
    case = build("attachments_switched_off", home)
    case.install(body="ctx.provide('attachments', {})")
    assert check(case)["profile"]["outcome"] == "boots"

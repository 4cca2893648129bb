import threading

import pytest

from tests.support import places, profile_states
from tests.support.trials import make_trial
from tray_app.dsh.home import home_lock
from tray_app.dsh.profile.faults import StartTarget
from tray_app.features.startup import snapshots
from tray_app.features.trials.records import TrialStep
from tray_app.system import folders, lock


def test_purging_removes_the_trial_profiles_of_every_home(home, tmp_path, closeout):
    other = tmp_path / "other"
    profile_states.build("stock", other)
    before = places.tree(other)
    make_trial(other)
    assert closeout("uninstall", "--purge").code == 0
    assert places.tree(other) == before
    assert not folders.data().exists()


def test_a_purge_keeps_the_record_of_a_trial_that_dsh_is_running_on(home, host, closeout):
    trial = make_trial(home)
    host(profile=trial.profile)
    answer = closeout("uninstall", "--purge")
    assert answer.code == 1
    assert "leave it first" in answer["problems"][0]
    assert trial.dir.exists()
    assert trial.record.exists()


@pytest.mark.parametrize("words", [["profile", "restore", "--yes"], ["companion", "install"]])
def test_whatever_changes_a_homes_files_waits_for_the_same_lock(words, home, closeout, stack, monkeypatch):
    def hold():
        with home_lock(home):
            held.set()
            over.wait(60)

    case = profile_states.build("stock", home)
    held = threading.Event()
    over = threading.Event()
    snapshots.save_snapshot(StartTarget(home, case.dir), "started")
    case.patch.write_text("{")
    monkeypatch.setattr("tray_app.dsh.home.locked", lambda path, patience: lock.locked(path))
    before = places.tree(home)
    holder = threading.Thread(target=hold)
    holder.start()
    stack.callback(over.set)
    held.wait(30)
    closeout(*words)
    assert places.tree(home) == before
    over.set()
    holder.join()
    assert closeout(*words).code == 0
    assert places.tree(home) != before


def test_a_keep_that_an_earlier_release_left_unfinished_leaves_the_plugin_on_trial(home, closeout):
    case = profile_states.build("stock", home)
    trial = make_trial(home, TrialStep("committing"))
    profile_states.write(trial.work_dir / "package.json", '{"kept": true}')
    before = places.tree(case.dir)
    assert closeout("settle", "trial-interrupted", "--yes").code == 0
    assert [it["name"] for it in closeout("plugin", "list")["trials"]] == ["dsh-a"]
    assert places.tree(case.dir) == before
    assert not trial.work_dir.exists()

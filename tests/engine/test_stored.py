"""Files as version 1 wrote them. These samples never change: a later release has to go on reading them."""

import json
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.support import profile_states
from tray_app.dsh import moved_folders
from tray_app.dsh.profile.faults import StartOutcome
from tray_app.engine import stored
from tray_app.engine.jobs import Job
from tray_app.features.startup import history
from tray_app.features.startup.history import Failure, ProfileSnapshot, Rehearsal, RestoreJournal
from tray_app.features.trials.records import Trial, TrialRequest
from tray_app.model.problems import Unreadable
from tray_app.system import folders

SAMPLES = {
    ProfileSnapshot: '{"version": 1, "id": "3", "taken_at": 1.5, "reason": "undo", "files": {"a": "e30=", "b": null}}',
    RestoreJournal: '{"version": 1, "before": {"cordis.patch.yml": null}, "after": {"cordis.patch.yml": "W10="}}',
    TrialRequest: '{"version": 1, "id": "1", "home": "/h", "spec": "dsh-a", "session": null, "profile": "web"}',
    Trial: """{"version": 1, "id": "1", "home": "/h", "base": "web", "session": "s", "started_at": 1.5,
        "home_before": ["a"], "plugins": [{"name": "a", "version": "1.0.0", "spec": "a@1.0.0", "digest": ""}],
        "step": {"kind": "committing", "plugin": "a"}}""",
}


@pytest.mark.parametrize("shape", SAMPLES)
def test_version_1_opens_whole_and_a_newer_one_is_refused(shape, tmp_path):
    path = tmp_path / "file.json"
    path.write_text(SAMPLES[shape])
    stored.save(path, stored.load(path, shape))
    assert json.loads(SAMPLES[shape]).items() <= json.loads(path.read_text()).items()
    path.write_text(SAMPLES[shape].replace('"version": 1,', '"version": 99,', 1))
    with pytest.raises(Unreadable, match="newer Closeout"):
        stored.load(path, shape)


def test_rehearsals_of_version_1_open_and_vouch_for_nothing():
    profile_states.write_json(history.Rehearsals.file.path, {"version": 1, "by_state": {"a": {"outcome": 0, "at": 1}}})
    assert stored.load(history.Rehearsals.file.path, history.Rehearsals).by_state == {}


def test_rehearsals_of_version_3_are_migrated_and_do_not_vouch_for_a_turn():
    content = {"version": 3, "by_state": {"a": {"at": 1}}, "by_checksum": {}, "failed_at": {"web": 2}}
    profile_states.write_json(history.Rehearsals.file.path, content)
    assert history.Rehearsals.read() == history.Rehearsals(
        by_state={"a": Rehearsal(1, gaps=("no-turn",))}, failed_at={"web": 2}
    )


def test_rehearsals_of_version_2_are_migrated_and_do_not_vouch_for_the_page():
    earlier = {"a": {"outcome": 0, "at": 1}, "b": {"outcome": 1, "at": 2, "culprit": "dsh-a", "said": "No"}}
    profile_states.write_json(history.Rehearsals.file.path, {"version": 2, "by_state": earlier})
    assert history.Rehearsals.read().by_state == {
        "a": Rehearsal(1, gaps=("no-answer", "no-turn")),
        "b": Rehearsal(2, (Failure(StartOutcome.DEGRADED, "plugin", "dsh-a", "No"),), ("no-answer", "no-turn")),
    }


def test_a_purge_removes_each_own_file_and_its_lock(closeout):
    for file in stored.OwnFile:
        with stored.Document.changing(file.path):
            pass
    assert closeout("uninstall", "--purge").code == 0
    assert not folders.data().exists()
    assert not folders.cache().exists()


def test_changes_at_the_same_time_are_all_kept():
    jobs = [Job("move", partial(moved_folders.remember, Path(f"old {n}"), Path("new"))) for n in range(8)]
    for job in jobs:
        job.result()
    assert len(moved_folders.MovedFolders.read().moves) == 8


def test_a_change_never_replaces_a_file_of_a_newer_closeout_or_one_that_is_only_busy(monkeypatch):
    file = moved_folders.MovedFolders.file.path
    profile_states.write_json(file, {"version": 99})
    with pytest.raises(Unreadable, match="newer Closeout"):
        moved_folders.remember(Path("old"), Path("new"))
    monkeypatch.setattr(stored, "read_json", Mock(side_effect=PermissionError))
    with pytest.raises(PermissionError):
        moved_folders.remember(Path("old"), Path("new"))
    assert json.loads(file.read_text()) == {"version": 99}

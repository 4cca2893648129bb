import json

import msgspec
import pytest

from tests.support import profile_states
from tray_app.engine import settings
from tray_app.model.settings import Settings
from tray_app.system import folders

# As version 1 wrote it. This sample never changes.
VERSION_1 = """{"version": 1, "language": "zh", "dsh_home": "D:/dsh", "dsh_command": "dsh", "app_name": "a",
        "notifications": false, "hold_ctrl_c": false, "guard_desktop_quit": true, "guard_archive": true,
        "rehearse_automatically": true, "rehearsal_patches": ["p"], "gate_folders": ["g"],
        "plugin_allowlist": ["x"]}"""


def save(content):
    profile_states.write(settings.path(), content if isinstance(content, str) else json.dumps(content))


def test_version_1_opens_whole():
    save(VERSION_1)
    assert (
        json.loads(VERSION_1).items()
        <= (json.loads(msgspec.json.encode(settings.load_or_defaults())) | {"version": 1}).items()
    )


def test_the_old_default_of_the_desktop_guard_is_migrated_once():
    save({"version": 1, "guard_desktop_quit": False})
    assert settings.load_or_defaults().guard_desktop_quit
    settings.save_if_migrated()
    save(json.loads(settings.path().read_bytes()) | {"guard_desktop_quit": False})
    assert not settings.load_or_defaults().guard_desktop_quit


def test_a_file_written_by_hand_can_switch_the_desktop_guard_off():
    save({"guard_desktop_quit": False})
    assert not settings.load_or_defaults().guard_desktop_quit


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_read_the_same_however_they_were_saved(encoding):
    settings.path().parent.mkdir(parents=True)
    settings.path().write_bytes('{\r\n"dsh_home": "D:/数据", "notifications": "false"}'.encode(encoding))
    assert settings.load_or_defaults() == Settings(dsh_home="D:/数据", notifications=False)


@pytest.mark.parametrize("content", ["{", '{"version": 3}'])
def test_saving_over_unreadable_settings_keeps_them(content):
    settings.path().parent.mkdir(parents=True)
    settings.path().write_text(content)
    settings.change(language="zh")
    assert [file.read_text() for file in folders.config().glob("settings.unreadable-*")] == [content]


def test_letter_case_and_stray_spaces_do_not_matter():
    save({"Language ": " EN", "dsh_home": " D:/Data ", "notifications": " False", "gate_folders": [" G "]})
    assert settings.read() == settings.LoadedSettings(
        Settings("en", "D:/Data", notifications=False, gate_folders=("G",))
    )


@pytest.mark.parametrize(
    ("mistake", "kind", "said"),
    [
        ({"language": "Klingon"}, "setting-ignored", "language must be one of system, en, zh"),
        ({"notifications": "perhaps"}, "setting-ignored", "notifications must be true or false"),
        ({"colour": "red"}, "setting-ignored", "colour is not a setting"),
        ({"gate_folders": "D:/ws"}, "settings-unchecked", "gate_folders must be a list"),
        ({"dsh-command": "dsh"}, "settings-unchecked", "did you mean dsh_command?"),
    ],
)
def test_a_mistake_costs_only_its_key_is_named_and_survives_a_save(mistake, kind, said, home, closeout, monkeypatch):
    monkeypatch.delenv("DSH_HOME")
    profile_states.build("patch_empty", home)
    save({"dsh_home": str(home), **mistake})
    answer = closeout("app")
    assert answer["verdict"] == "no-exit"
    assert said in answer.one(kind)["text"]
    assert answer["complete"] == (kind == "setting-ignored")
    settings.change(hold_ctrl_c=False)
    assert (
        json.loads(settings.path().read_bytes())
        == {"version": 2, "dsh_home": str(home), "hold_ctrl_c": False} | mistake
    )


def test_a_migration_runs_before_the_keys_are_read(monkeypatch):
    monkeypatch.setattr(settings, "MIGRATIONS", (lambda content: {"language": content["tongue"]},))
    save({"version": 1, "tongue": "zh"})
    assert settings.read() == settings.LoadedSettings(Settings("zh"))
    settings.change(notifications=False)
    assert json.loads(settings.path().read_bytes()) == {"version": 2, "language": "zh", "notifications": False}

import os
import plistlib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import places
from tray_app.features.setup import autostart
from tray_app.system import files, login_linux, login_macos, programs

AWKWARD = "收尾 100% $HOME 'x' \"y\""


def test_install_and_remove_on_this_system(closeout):
    assert [
        closeout("autostart", verb)["enabled"] for verb in ("status", "install", "install", "remove", "remove")
    ] == [False, True, True, False, False]
    assert autostart.tray_command()[-1] == "--login"
    assert Path(autostart.tray_command()[0]).is_file()


@places.linux_only
def test_a_real_launcher_starts_the_entry_from_an_awkward_path(tmp_path):
    program = tmp_path / AWKWARD / "closeout-tray"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/started\n')
    program.chmod(0o755)
    login_linux.install([str(program), "--login"])
    subprocess.run([places.program("gio"), "launch", login_linux.location()], check=True, timeout=30)
    assert places.until(lambda: (tmp_path / "started").exists() and (tmp_path / "started").read_text()) == "--login\n"


@pytest.mark.parametrize("line", ["Hidden=true", "X-GNOME-Autostart-enabled=false"])
def test_the_desktops_own_switch_is_respected(line):
    login_linux.install(["/bin/true"])
    with login_linux.own_entry().open("a") as entry:
        entry.write(f"{line}\r\n")
    assert login_linux.is_installed()
    assert not login_linux.is_enabled()


def test_a_packages_entry_is_switched_off_for_this_user_alone(tmp_path):
    login_linux.write_entry(tmp_path / "xdg" / "autostart" / "closeout.desktop", Exec="closeout-tray")
    assert login_linux.is_enabled()
    login_linux.remove()
    assert not login_linux.is_enabled()
    assert (tmp_path / "xdg" / "autostart" / "closeout.desktop").exists()


@places.posix_only
def test_the_launch_agent_holds_the_path_as_it_is(monkeypatch, tmp_path):
    monkeypatch.setattr(login_macos, "_launchctl", lambda *_: "")
    program = tmp_path / f"{AWKWARD} & <x>"
    program.touch()
    login_macos.install([str(program), "--login"])
    agent = plistlib.loads(Path(login_macos.location()).read_bytes())
    assert agent["ProgramArguments"] == [str(program), "--login"]
    assert agent["RunAtLoad"]
    assert "KeepAlive" not in agent
    assert login_macos.is_enabled()
    monkeypatch.setattr(login_macos, "_launchctl", lambda *_: f'\t"{login_macos.LABEL}" => disabled\n')
    assert not login_macos.is_enabled()


@places.windows_only
def test_the_run_key_is_literal_and_task_managers_switch_is_respected():
    import winreg

    from tray_app.system import login_windows

    login_windows.install([r"C:\收尾 100%\closeout-tray.exe", "--login"])
    with winreg.OpenKey(winreg.HKEY_CURRENT_USER, login_windows.RUN) as key:
        assert winreg.QueryValueEx(key, "Closeout") == (r'"C:\收尾 100%\closeout-tray.exe" --login', winreg.REG_SZ)
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, login_windows.APPROVED) as key:
        winreg.SetValueEx(key, "Closeout", 0, winreg.REG_BINARY, b"\3" + bytes(11))
    assert not login_windows.is_enabled()
    login_windows.remove()


def test_a_file_that_closeout_has_open_can_be_renamed_and_written(tmp_path):
    path = tmp_path / "log"
    path.write_text("old")
    with path.open("a") as writer, files.open_shared(path) as reader:
        writer.write("er")
        writer.close()
        path.rename(tmp_path / "moved")
        path.write_text("new")
        assert reader.read() == b"older"


@places.windows_only
def test_drive_letters_and_letter_case_do_not_tell_places_apart(workspace, home, closeout):
    from tests.support.logs import Log

    Log(home, str(workspace).swapcase()).write(Path(str(workspace).swapcase(), "TMP", "A.txt")).end()
    assert closeout("--cwd", workspace).ids("must", "glance") == ["scratch"]


def test_a_frozen_build_gives_its_children_the_users_environment(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "_MEIPASS", "/opt/bundle", raising=False)
    monkeypatch.setattr(
        os, "environ", {"LD_LIBRARY_PATH": "/opt/bundle", "QT_PLUGIN_PATH": "/opt/bundle/qt", "_PYI_X": "1", "A": "1"}
    )
    programs.restore_users_environment()
    assert os.environ == {"A": "1"}


@places.posix_only
def test_a_login_item_finds_what_the_users_shell_would(tmp_path, monkeypatch):
    tool = tmp_path / "nvm" / "dsh"
    tool.parent.mkdir()
    tool.touch(0o755)
    (tmp_path / "user" / ".bash_profile").write_text(f"echo Welcome; PATH={tool.parent}:$PATH\n")
    monkeypatch.setenv("SHELL", places.program("bash"))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.delenv("TERM", raising=False)
    programs.widen_path()
    assert programs.find("dsh") == str(tool)


@pytest.mark.parametrize("purge", [[], ["--purge"]])
def test_uninstalling_leaves_every_home_as_it_was_found(purge, closeout, home, tmp_path, monkeypatch):
    other = tmp_path / "other"
    other.mkdir()
    (home / "cordis.patch.yml").write_text("[]\n")
    before = places.tree(home)
    for place in (home, other):
        with monkeypatch.context() as patch:
            patch.setenv("DSH_HOME", str(place))
            assert [closeout(part, "install")["installed"] for part in ("companion", "skill")] == [True, True]
    autostart.install()
    assert closeout("uninstall", *purge).code == 0
    assert (places.tree(home), places.tree(other), autostart.is_enabled()) == (before, {}, False)
    assert (tmp_path / "closeout" / "data").exists() == (not purge)


def test_uninstalling_removes_a_copy_for_safe_mode_unless_dsh_runs_on_it(closeout, home, host):
    for name in ("web", "closeout-safe-web", "closeout-safe-desktop"):
        (home / "profiles" / name).mkdir(parents=True)
        (home / "profiles" / name / "package.json").write_text("{}")
    host("closeout-safe-web")
    assert closeout("uninstall").code == 0
    assert sorted(os.listdir(home / "profiles")) == ["closeout-safe-web", "web"]


def test_a_second_tray_is_refused_and_reaches_the_first(spawn):
    from tray_app.system import instance
    from tray_app.system.lock import Busy

    tray = spawn(
        sys.executable, "-m", "tray_app.ui", "--login", **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    )
    assert instance.tell("nothing", patience=60)
    with pytest.raises(Busy), instance.sole_tray():
        pass
    assert instance.quit_running_tray()
    assert tray.wait(30) == 0

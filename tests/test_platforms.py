"""Each system's particulars, at the seam where they can be tried on another."""

import ntpath
import os
import plistlib
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest

from tests.support import places, repos
from tests.support.logs import Log
from tests.support.places import until
from tests.support.profile_states import write
from tray_app.dsh import launches
from tray_app.engine.facts import Files
from tray_app.engine.file_watcher import FileWatcher
from tray_app.features.setup import skill
from tray_app.git.reader import GitReader
from tray_app.model import paths
from tray_app.model.problems import Refused
from tray_app.system import inhibitors, login_macos, processes, programs


@places.posix_only
def test_a_helper_gives_way_and_is_out_of_reach_of_a_ctrl_c():
    with programs.start_helper([sys.executable, "-c", "import sys; sys.stdin.read()"]) as child:
        assert psutil.Process(child.pid).nice() >= 10
        assert (os.getsid(child.pid), os.getpgid(child.pid)) == (os.getsid(0), child.pid)


@pytest.mark.parametrize("code_page", ["cp936", "cp1252"])
def test_piped_chinese_is_utf8_in_any_code_page(code_page, home):
    environment = os.environ | {"PYTHONIOENCODING": code_page, "PYTHONUTF8": "0"}
    printed = subprocess.run([*places.CLOSEOUT, "app", "--zh"], env=environment, capture_output=True, timeout=100)
    assert "退出" in printed.stdout.decode("utf-8")


@pytest.mark.parametrize(("short", "long"), [(r"C:\a\b", r"\\?\C:\a\b"), (r"\\nas\share\a", r"\\?\UNC\nas\share\a")])
def test_windows_two_spellings_of_a_path(short, long):
    assert paths.long_spelling(short) == paths.long_spelling(long) == long
    assert paths.short_spelling(long) == paths.short_spelling(short) == short


@pytest.mark.parametrize(("length", "is_prefixed"), [(100, False), (259, True), (300, True)])
def test_on_windows_a_path_near_the_limit_gets_the_long_spelling(length, is_prefixed, monkeypatch):
    monkeypatch.setattr(paths, "sys", Mock(platform="win32"))
    monkeypatch.setattr(paths, "os", Mock(path=ntpath, fspath=os.fspath))
    path = "C:\\" + "a" * (length - 3)
    assert paths.for_system_call(path) == (paths.long_spelling(path) if is_prefixed else path)


@places.windows_only
def test_a_log_at_a_path_of_300_characters_is_read_deleted_and_restored(home, workspace, closeout, monkeypatch):
    def limited(call):
        """As Windows is by default, and Wine is not."""

        def refusing(path, *rest, **options):
            if not isinstance(path, int) and len(text := os.fspath(path)) >= 260 and not text.startswith("\\\\?\\"):
                raise FileNotFoundError(2, "too long", text)
            return call(path, *rest, **options)

        return refusing

    folder = workspace / ("项目" * 13)
    folder.mkdir()
    log = Log(Path(paths.long_spelling(str(home))), folder, "长路径").end()
    assert len(str(log.path)) >= 300
    for name in ("stat", "lstat", "scandir", "rename"):
        monkeypatch.setattr(os, name, limited(getattr(os, name)))
    assert [it["title"] for it in closeout("sessions")["sessions"]] == ["长路径"]
    assert closeout("app")["complete"]
    assert closeout("sessions", "delete", log.id, "--yes").code == 0
    assert not log.path.exists()
    assert closeout("sessions", "restore", log.id, "--yes").code == 0
    assert log.path.exists()


def test_a_process_that_may_not_be_waited_for_is_polled_until_it_ends(spawn, monkeypatch):
    child = spawn(sys.executable, "-c", "import time; time.sleep(60)")
    monkeypatch.setattr(psutil.Process, "wait", Mock(side_effect=psutil.AccessDenied()))
    pauses = []
    monkeypatch.setattr(processes, "time", Mock(sleep=lambda it: (pauses.append(it), child.kill(), child.wait())))
    processes.wait_for_exit(child.pid)
    assert pauses == [1]


@places.windows_only
def test_git_shares_the_console_where_there_is_one():
    import ctypes

    has_console = ctypes.WinDLL("kernel32").GetConsoleCP() != 0
    assert bool(programs.window_flags() & subprocess.CREATE_NO_WINDOW) is not has_console


@places.posix_only
def test_a_git_that_only_fails_is_named_as_the_cause(tmp_path, home, workspace):
    log = Log(home, repos.make(workspace)).write(workspace / "new.txt").end()
    stub = tmp_path / "bin" / "git"
    write(stub, "#!/bin/sh\necho no developer tools >&2; exit 1")
    stub.chmod(0o755)
    command = [*places.CLOSEOUT, "--session", log.id, "--cwd-from-session"]
    printed = subprocess.run(command, env=os.environ | {"PATH": str(stub.parent)}, capture_output=True, timeout=60)
    assert b"git refused: no developer tools" in printed.stdout
    GitReader(workspace)
    assert not [name for name in os.environ if name.startswith("GIT_PYTHON")]


@pytest.mark.parametrize("has_tools", [True, False])
def test_apples_git_is_not_run_without_the_developer_tools(has_tools, monkeypatch, tmp_path):
    monkeypatch.setattr(programs, "sys", Mock(platform="darwin"))
    monkeypatch.setattr(shutil, "which", lambda path: "/usr/bin/git")
    monkeypatch.setattr(programs, "run", Mock(return_value=programs.Finished(2 * (not has_tools), f"{tmp_path}\n", "")))
    assert programs.find("git") == ("/usr/bin/git" if has_tools else None)


@places.posix_only
def test_a_program_off_the_path_is_found_in_a_usual_place():
    program = Path.home() / ".local" / "bin" / "rare-tool"
    write(program, "")
    program.chmod(0o755)
    assert programs.find("rare-tool") == str(program)


def test_on_macos_and_windows_a_home_is_watched_as_a_whole(home, monkeypatch, stack):
    monkeypatch.setattr("tray_app.engine.file_watcher._WATCHES_TREES", True)
    (home / "profiles").mkdir()
    watcher = FileWatcher(lambda *_: None)
    stack.callback(watcher.stop)
    watcher.watch([("home", Files(home, is_home=True)), ("profiles", Files(home / "profiles"))])
    until(lambda: not watcher.misses_changes)
    assert [place[:2] for place in watcher._watches] == [(os.path.realpath(home), True)]


@pytest.mark.parametrize("place", ["/Volumes/Closeout", "/private/var/folders/x/AppTranslocation/1/d"])
def test_no_login_item_points_at_a_place_that_goes_away(place):
    with pytest.raises(Refused):
        login_macos.install([f"{place}/Closeout.app/Contents/MacOS/closeout-tray"])
    assert not login_macos.is_installed()
    write(Path(login_macos.location()), plistlib.dumps({"ProgramArguments": [f"{place}/gone"]}).decode())
    assert not login_macos.is_enabled()


@places.posix_only
def test_the_skill_names_a_command_that_works_without_a_path(home):
    skill.install(home)
    command = skill.path(home).read_text("utf-8").partition("Its full path: `")[2].partition("`")[0]
    assert subprocess.check_output(f"{command} --version", shell=True, env=os.environ | {"PATH": ""}, timeout=60)
    assert skill.status(home).current


@places.posix_only
def test_gnomes_logout_is_inhibited_only_while_work_is_at_stake(tmp_path, monkeypatch):
    stand_in = tmp_path / "bin" / "gnome-session-inhibit"
    write(
        stand_in,
        f'#!/bin/sh\necho "$@" > {tmp_path}/held; cat; rm {tmp_path}/held',
    )
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{stand_in.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CURRENT_DESKTOP", "ubuntu:GNOME")
    held = inhibitors.Inhibitors()
    held.reason = "At work"
    held.apply()
    until(
        lambda: (tmp_path / "held").exists() and "--inhibit logout --reason At work" in (tmp_path / "held").read_text()
    )
    held.reason = None
    held.apply()
    assert not (tmp_path / "held").exists()


@pytest.mark.parametrize("package", ["@deepseek-ai/dsh", "another-project"])
def test_dsh_run_from_source_is_a_host_and_another_project_is_not(package, tmp_path):
    write(tmp_path / "apps" / "cli" / "package.json", f'{{"name": "{package}"}}')
    argv = ["node", "--import", "tsx/esm", "apps/cli/src/bin.ts", "web", "--port", "1"]
    launch = launches.recognise(argv, lambda path: str(tmp_path / path))
    assert (launch is not None) is (package == "@deepseek-ai/dsh")
    if launch:
        assert (launch.profile, launch.command[-1]) == ("web", str(tmp_path / argv[3]))
        assert launches.recognise([*launch.command, "web"], str).command == launch.command

"""Finding and running the desktop app's own `dsh`, in the layouts of Windows and macOS."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import places, profile_states
from tray_app.dsh import desktop_app
from tray_app.model.shell import command_line

FOLDER = "张三 & Co 100%"
LAYOUTS = {
    "windows": ("DeepSeek Harness/DeepSeek Harness.exe", "DeepSeek Harness/resources/runtime/cli/bin/dsh.cmd"),
    "macos": ("DSH.app/Contents/MacOS/DeepSeek Harness", "DSH.app/Contents/Resources/runtime/cli/bin/dsh"),
}


def lay_out(root, system):
    executable, launcher = (root.resolve() / FOLDER / path for path in LAYOUTS[system])
    profile_states.write(executable, "")
    profile_states.write(launcher, "@echo launcher ran\r\n")
    return executable, launcher


@pytest.mark.parametrize("system", LAYOUTS)
def test_the_launcher_is_found_from_the_executable_and_back(system, tmp_path):
    executable, launcher = lay_out(tmp_path, system)
    assert desktop_app.app_with_executable(executable).launcher == launcher
    assert desktop_app.app_with_launcher(launcher).executable == executable


def test_another_app_of_that_name_is_not_taken_for_it(tmp_path):
    executable, launcher = lay_out(tmp_path, "windows")
    launcher.unlink()
    assert desktop_app.app_with_executable(executable) is None


@places.windows_only
def test_the_app_is_found_where_it_installs_itself(tmp_path, monkeypatch):
    executable, launcher = lay_out(tmp_path, "windows")
    programs = executable.parents[1] / "Programs"
    programs.mkdir()
    executable.parent.rename(programs / executable.parent.name)
    monkeypatch.setenv("LOCALAPPDATA", str(programs.parent))
    assert desktop_app.installed_app().launcher == programs / launcher.relative_to(executable.parents[1])


@places.windows_only
def test_every_argument_reaches_the_executable_as_it_is(tmp_path, monkeypatch):
    """Python plays the executable. It would refuse Node's option, so that word is swapped for one of its own."""
    executable, launcher = lay_out(tmp_path, "windows")
    shutil.copy(sys.executable, executable)
    entry = executable.parent / "resources/app.asar/dsh/node_modules/@deepseek-ai/dsh-desktop-host/lib/cli.js"
    profile_states.write(
        entry, "import json, os, sys; print(json.dumps([os.environ['ELECTRON_RUN_AS_NODE'], *sys.argv]))"
    )
    start = subprocess.Popen

    def with_pythons_option(command, **options):
        return start([word.replace("--expose-internals", "-B") for word in command], **options)

    monkeypatch.setattr(subprocess, "Popen", with_pythons_option)
    words = ["--patch", str(tmp_path / "补丁 a&b %PATH%.yml")]
    environment = {"PYTHONHOME": sys.base_prefix, "PATH": f"{sys.base_prefix};{os.environ['PATH']}"}
    finished = desktop_app.run_dsh([str(launcher), *words], 60, environment)
    assert json.loads(finished.output) == ["1", str(entry), *words]


@places.windows_only
def test_the_launcher_is_shown_as_a_command_that_powershell_can_run(tmp_path):
    _, launcher = lay_out(tmp_path, "windows")
    assert command_line((str(launcher), "web")) == f"& '{launcher}' web"

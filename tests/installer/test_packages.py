"""Builds each package, installs it and uses it. Slow: `python scripts/dev.py slow`."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.end_to_end.test_released import LAST_RELEASE
from tests.support import places
from tests.support.desktop import Desktop
from tests.support.logs import Log
from tests.support.mock_model import Reply
from tests.support.places import ROOT, until
from tests.support.profile_states import write
from tests.support.web_host import WebHost
from tray_app import __version__

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500), pytest.mark.xdist_group("packages"), places.linux_only]
WINE_SCRIPT = ROOT / "tests/support/wine.sh"
OUTSIDE = dict(os.environ)  # pip and the builds need the user's own settings


def run(*command, env=OUTSIDE, **options):
    done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True, timeout=1200, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def window_appears(screen, title):
    return until(
        lambda: subprocess.run(["xdotool", "search", "--onlyvisible", "--name", title], env=screen.env).returncode == 0,
        90,
    )


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_pip_install_outside_the_checkout_has_its_icons_and_translations(source, tmp_path, stack):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    programs = tmp_path / "env" / "bin"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "built", ROOT)
    run(
        programs / "pip",
        "install",
        next((tmp_path / "built").glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}",
    )
    os.environ.pop("PYTHONPATH")
    assert "可以直接退出" in run(programs / "dsh-closeout", "app", "--zh", env=os.environ)
    assert json.loads(run(programs / "closeout", "autostart", "install", "--json", env=os.environ))["enabled"]
    assert str(programs / "closeout-tray") in Path.home().joinpath(".config/autostart/closeout.desktop").read_text()
    (tmp_path / "dsh").mkdir()  # Without any DSH, a click opens the welcome.
    screen = Desktop("sni", tmp_path, stack)
    screen.start(programs / "closeout-tray", env={"LANGUAGE": "zh_CN"})
    until(lambda: "#8B9096" in screen.icon_colours())
    screen.click_icon()
    window_appears(screen, "DSH 状态")
    assert list((tmp_path / "env").glob("lib/*/site-packages/closeout-*/licenses/LICENSE"))
    Log(tmp_path / "dsh").calls(50).end("error")
    until(lambda: "#F5A623" in screen.icon_colours())


@pytest.fixture(scope="module")
def linux_packages():
    run(sys.executable, "-m", "installer", cwd=ROOT)
    return ROOT / "dist"


def use_installed(screen, user, inside, closeout, workspace, model, stack):
    """Logs in to a real session, sees the icon, and checks a real DSH."""
    env = {
        name: value
        for name, value in screen.env.items()
        if not re.match("XDG_(CONFIG|DATA|CACHE|STATE)|CLOSEOUT|DSH_|PYTHON", name)
    }
    screen.env = env | {"HOME": str(user), "PATH": "/usr/bin:/bin"}
    home = user / ".dsh"
    home.mkdir()
    for part in ("companion", "skill"):
        screen.run(*inside, closeout, part, "install")
    screen.start(*inside, "xfce4-session", stderr=subprocess.DEVNULL)
    host = stack.enter_context(WebHost(places.NEWEST, home, workspace, model))
    until(lambda: "#1F9D6B" in screen.icon_colours(), 60)
    host.turn(Reply(hang=True))
    until(lambda: "turn-running" in screen.run(*inside, closeout, "app", "--json"))
    screen.click_icon()
    window_appears(screen, "DSH status")
    screen.screenshot(f"installed-{len(inside)}")
    screen.run("xdotool", "sleep", 0.5, "key", "Escape")
    return home


def is_clean(user, home):
    files = (path for top in user.glob(".*") for path in top.rglob("*"))  # beside them, the rig keeps its own
    ours = [path for path in files if "closeout" in str(path.relative_to(user)).lower() and path.is_file()]
    return (
        all(path.is_relative_to(user / ".local/share/Closeout") for path in ours)
        and not (home / "cordis.patch.yml").exists()
    )


def private_system(user, tmp_path, stack):
    """Returns the words that run a command on a copy-on-write system, so that the real one stays as it is."""
    if os.geteuid():
        pytest.skip("installing the .deb in a private mount namespace needs root")
    script = ""
    for folder in ("usr", "etc", "opt", "var"):
        upper = tmp_path / "upper" / folder
        work = tmp_path / "work" / folder
        layers = f"lowerdir=/{folder},upperdir={upper},workdir={work}"
        script += f"mkdir -p {upper} {work}; mount -t overlay overlay -o {layers} /{folder};"
    script += f"echo root:x:0:0::{user}:/bin/sh > /etc/passwd; echo; cat"  # the one user whom the package can find
    system = subprocess.Popen(
        ["unshare", "--mount", "sh", "-ec", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    stack.callback(system.stdin.close)
    assert system.stdout.readline()
    return ("nsenter", "--mount", "--target", system.pid)


def test_the_deb_starts_at_login_checks_a_real_dsh_and_leaves_nothing(
    linux_packages, tmp_path, workspace, model, stack
):
    places.need(shutil.which("xfce4-session"), "xfce4-session")
    user = tmp_path / "login"
    user.mkdir()
    inside = private_system(user, tmp_path, stack)
    run(*inside, "dpkg", "--install", next(linux_packages.glob("*.deb")))
    screen = Desktop("sni", tmp_path, stack)
    home = use_installed(screen, user, inside, "closeout", workspace, model, stack)
    run(*inside, "dpkg", "--remove", "closeout")
    until(lambda: "#1F9D6B" not in screen.icon_colours())
    assert is_clean(user, home)
    assert not [path for path in (tmp_path / "upper").rglob("*closeout*") if path.is_file() or path.is_symlink()]


def test_the_tarball_does_the_same_for_one_user(linux_packages, tmp_path, workspace, model, stack):
    places.need(shutil.which("xfce4-session"), "xfce4-session")
    user = tmp_path / "收尾 100%"
    user.mkdir()
    run("tar", "-xf", next(linux_packages.glob("*.tar.gz")), "-C", tmp_path)
    own = {"HOME": str(user), "PATH": "/usr/bin:/bin"}
    run(next(tmp_path.glob("closeout-*/install.sh")), env=own)
    screen = Desktop("sni", tmp_path, stack)
    home = use_installed(screen, user, (), user / ".local/bin/closeout", workspace, model, stack)
    screen.run("gio", "launch", user / ".local/share/applications/closeout.desktop")
    window_appears(screen, "DSH status")
    run(user / ".local/lib/closeout/install.sh", "--uninstall", "--purge", env=own)
    assert is_clean(user, home)
    assert not (user / ".local/share/Closeout").exists()


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A checkout of the last release."""
    source = tmp_path_factory.mktemp("released")
    run("git", "clone", ROOT, source)
    run("git", "checkout", LAST_RELEASE, cwd=source)
    run(
        sys.executable,
        "-m",
        "babel.messages.frontend",
        "compile",
        "-fD",
        "closeout",
        "-d",
        "resources/locale",
        cwd=source,
    )
    return source


@pytest.fixture(scope="module")
def released_linux_packages(released):
    run(sys.executable, "-m", "installer", cwd=released, env=OUTSIDE | {"PYTHONPATH": str(released)})
    return released / "dist"


# The release's own code plays three sessions, and prints their ids. It records a call of the first.
THREE_SESSIONS = """
import pathlib, sys
released, home, workspace = map(pathlib.Path, sys.argv[1:])
sys.path.insert(0, str(released))
from tests.support import repos
from tests.support.logs import Log
from tests.support.recording import Recorded
from tray_app.dsh.process_table import ProcessTable
from tray_app.features.recording import Recorder
repos.make(workspace)
repos.git(workspace, "config", "user.name", "Test")
repos.git(workspace, "config", "user.email", "test@example.invalid")
session = Recorded(Recorder(ProcessTable()), home, workspace)
with session.call():
    (workspace / "new.txt").write_text("its work")
print(session.log.end().id)
print(Log(home, workspace).write(workspace / "saved.txt", "work").end().id)
print(Log(home, workspace).end().id)
"""


def assert_all_survives(upgrade, closeout, sessions, workspace, config):
    """Stores settings, a save, a bin entry and the companion with the release, and opens them after the upgrade."""
    recorded, saved, deleted = sessions
    assert __version__ not in str(closeout("diagnose"))
    write(config / "settings.json", '{"version": 2, "notifications": false}')
    closeout("save", "--session", saved, "--yes")
    closeout("sessions", "delete", deleted, "--yes")
    closeout("companion", "install")
    (workspace / "saved.txt").unlink()

    upgrade()
    assert __version__ in str(closeout("diagnose"))
    assert "notifications: False" in str(closeout("diagnose"))
    assert "work-recorded" in str(closeout("--session", recorded)["findings"])
    assert closeout("sessions", "restore", deleted, "--yes")["results"][0]["outcome"] == "done"
    closeout("saved", "bring-back", saved, "--yes")
    assert (workspace / "saved.txt").read_text() == "work"
    assert closeout("companion", "status")["installed"]
    assert closeout("companion", "install")["current"]


@pytest.mark.parametrize("kind", ["deb", "tar.gz"])
def test_a_linux_package_upgrades_the_released_one(
    kind, released, released_linux_packages, linux_packages, home, workspace, tmp_path, stack
):
    user = Path.home()
    inside = private_system(user, tmp_path, stack) if kind == "deb" else ()
    own = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "CLOSEOUT_HOME")}

    def install(packages):
        package = next(packages.glob(f"*.{kind}"))
        if kind == "deb":
            run(*inside, "dpkg", "--install", package)
        else:
            shutil.unpack_archive(package, tmp_path / package.name)
            run(next((tmp_path / package.name).glob("*/install.sh")), env=own)

    def closeout(*words):
        program = "/usr/bin/closeout" if kind == "deb" else user / ".local/bin/closeout"
        return json.loads(run(*inside, program, *words, "--cwd", workspace, "--json", env=own))

    install(released_linux_packages)
    sessions = run(sys.executable, "-c", THREE_SESSIONS, released, home, workspace, env=own).split()
    assert_all_survives(lambda: install(linux_packages), closeout, sessions, workspace, user / ".config/Closeout")


@pytest.fixture(scope="module")
def wine_folder():
    if not OUTSIDE.get("CLOSEOUT_WINE"):
        pytest.skip("$CLOSEOUT_WINE names no folder that tests/support/wine.sh has set up")
    return Path(OUTSIDE["CLOSEOUT_WINE"])


@pytest.fixture(scope="module")
def windows_installers(wine_folder, released):
    """That of the last release, and that of this checkout."""

    def build(source):
        freeze = "run", "python", "-m", "installer", "freeze"
        run("bash", WINE_SCRIPT, wine_folder, *freeze, cwd=source, env=OUTSIDE | {"WINE_TIMEOUT": "900"})
        run(sys.executable, "-m", "installer", "windows", cwd=source)
        return next((source / "dist").glob("*-setup.exe"))

    return build(released), build(ROOT)


class Wine:
    """Runs Windows programs on a desktop of their own, with the test's homes."""

    def __init__(self, folder, tmp_path, stack):
        self._folder = folder
        self.screen = Desktop("xembed", tmp_path, stack)
        for name, place in (("DSH_HOME", "dsh"), ("BSK_HOME", "bsk"), ("CLOSEOUT_HOME", "closeout")):
            self.screen.env[name] = f"Z:{tmp_path / place}"
        stack.callback(subprocess.run, ["bash", WINE_SCRIPT, folder, "stop"], env=self.screen.env, timeout=30)

    def start(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)  # Python under Wine needs them.
        return self.screen.start("bash", WINE_SCRIPT, self._folder, "start", *command, **pipes)

    def __call__(self, *command):
        """Returns its output. Wine's services keep the pipes open after the program has ended."""
        child = self.start(*command)
        child.wait(200)
        os.set_blocking(child.stdout.fileno(), False)
        return (child.stdout.read() or b"").decode(errors="replace")

    def python(self, *paths):
        """Runs a script, and fails with its error output."""
        arguments = (f"Z:{path}" for path in paths)
        return run("bash", WINE_SCRIPT, self._folder, "run", "python", *arguments, env=self.screen.env)

    def install(self, setup):
        """Returns the program's folder."""
        self(setup, "/S")
        [installed] = self._folder.glob("prefix/drive_c/users/*/AppData/Local/Programs/Closeout")
        return installed

    def uninstall(self, installed):
        self(installed / "Uninstall Closeout.exe", "/S")
        until(lambda: not installed.exists(), 90)


@pytest.fixture
def wine(wine_folder, tmp_path, stack):
    return Wine(wine_folder, tmp_path, stack)


def test_the_windows_installer_upgrades_the_released_one(windows_installers, wine, released, stack):
    def closeout(*words):
        return json.loads(wine(installed / "closeout.exe", *words, "--cwd", f"Z:{workspace}", "--json"))

    released_setup, setup = windows_installers
    root = stack.enter_context(places.short_folder())  # Under Wine, git does not work in /dev/shm.
    home = root / "dsh"
    workspace = root / "ws"
    wine.screen.env["DSH_HOME"] = f"Z:{home}"
    del wine.screen.env["CLOSEOUT_HOME"]  # An installer could only harm the usual folder, which is Wine's own here.
    installed = wine.install(released_setup)
    own_folder = installed.parents[1] / "Closeout"
    stack.callback(shutil.rmtree, own_folder, ignore_errors=True)
    stack.callback(wine.uninstall, installed)
    script = root / "three_sessions.py"
    script.write_text(THREE_SESSIONS)
    sessions = wine.python(script, released, home, workspace).split()
    assert_all_survives(lambda: wine.install(setup), closeout, sessions, workspace, own_folder)


def test_the_windows_installer_replaces_a_running_tray_and_needs_no_git(
    windows_installers, wine, wine_folder, tmp_path
):
    def registry(key):
        return wine("reg", "query", rf"HKCU\{key}")

    released_setup, setup = windows_installers
    assert setup.stat().st_size <= 40e6
    screen = wine.screen
    shutil.copytree(places.corpus() / places.NEWEST / "error", home := tmp_path / "dsh")
    screen.env["BARE"] = "1"  # no git or Python

    run_key = r"Software\Microsoft\Windows\CurrentVersion\Run"
    installed = wine.install(released_setup)
    assert 'closeout-tray.exe" --login' in registry(run_key)
    assert r"Programs\Closeout" in registry("Environment")
    assert list(
        wine_folder.glob("prefix/drive_c/users/*/AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Closeout.lnk")
    )
    assert json.loads(wine(installed / "closeout.exe", "companion", "install", "--json"))["installed"]
    write(
        tmp_path / "closeout" / "config" / "settings.json", '{"version": 1, "notifications": false, "language": "en"}'
    )

    tray = wine.start(installed / "closeout-tray.exe", "--login")
    until(lambda: "#F5A623" in screen.icon_colours(), 60)
    wine(setup, "/S")  # an upgrade over the running copy
    assert tray.wait(30) == 0
    until(lambda: "#F5A623" in screen.icon_colours(), 90)  # the installer starts it again
    assert 'closeout-tray.exe" --login' in registry(run_key)
    assert list(installed.rglob("Closeout-LICENSE.txt"))
    companion = json.loads(wine(installed / "closeout.exe", "companion", "status", "--json"))
    assert (companion["installed"], companion["current"]) == (True, True)
    assert "notifications: False" in wine(installed / "closeout.exe", "diagnose")
    answer = json.loads(wine(installed / "closeout.exe", "app", "--json", "--zh"))
    assert answer["sessions"]["open"] == 1
    assert "未完成" in answer["glance"][0]["text"]
    assert answer["complete"]
    documents = tmp_path / "我的 文档"
    write(documents / "报告.md", "A day's work\n")
    Log(home, f"Z:{documents}".replace("/", "\\")).shell("Set-Content 报告.md").end()
    wine(installed / "closeout.exe", "end-day", "--yes")
    shutil.rmtree(documents)
    [save] = json.loads(wine(installed / "closeout.exe", "saved", "--json"))["saved"]
    wine(installed / "closeout.exe", "saved", "bring-back", save["id"], "--yes")
    assert (documents / "报告.md").read_text() == "A day's work\n"
    assert len(str(Log(home, "C:\\" + "项目" * 20, "很长的路径").end().path)) >= 300
    assert "很长的路径" in wine(installed / "closeout.exe", "sessions", "--zh")
    wine(installed / "closeout-tray.exe", "--open", "sessions")
    window_appears(screen, "^Closeout.*Sessions")
    time.sleep(3)
    screen.screenshot("wine")

    wine(installed / "closeout-tray.exe", "--quit")
    screen.env["CLOSEOUT_HOME"] = f"Z:{tmp_path / 'newcomer'}"
    wine.start(installed / "closeout-tray.exe")
    window_appears(screen, "欢迎")
    time.sleep(3)
    screen.screenshot("wine-welcome")

    wine.uninstall(installed)
    assert "Closeout" not in registry(run_key) + registry("Environment")
    assert not (home / "cordis.patch.yml").exists()

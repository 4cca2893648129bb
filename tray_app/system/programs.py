"""Finding and running other programs with the user's own environment, and with no console window."""

import contextlib
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import psutil
from msgspec import Struct

from tray_app.model.assets import RESOURCES
from tray_app.model.problems import Cancelled, TimedOut, Unreadable, cause_of
from tray_app.model.text import msg

# Where installers put git, Node and dsh. A login item's PATH often has none of them.
_USUAL_PLACES = {
    "win32": (
        r"%ProgramFiles%\Git\cmd",
        r"%LOCALAPPDATA%\Programs\Git\cmd",
        r"%ProgramFiles%\nodejs",
        r"%APPDATA%\npm",
        r"%LOCALAPPDATA%\pnpm",
        r"~\scoop\shims",
        r"~\.local\bin",
    ),
    "darwin": ("/opt/homebrew/bin", "/usr/local/bin", "~/.local/bin", "~/.volta/bin", "~/Library/pnpm"),
    "linux": ("/usr/local/bin", "~/.local/bin", "~/.volta/bin", "~/.local/share/pnpm", "~/.npm-global/bin"),
}


def restore_users_environment() -> None:
    """Undo what PyInstaller's loader set, so that git and Node do not load Closeout's libraries."""
    if not getattr(sys, "frozen", False):
        return
    bundle = getattr(sys, "_MEIPASS", "\0")
    if "LD_LIBRARY_PATH_ORIG" in os.environ:
        os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG")
    for name, value in list(os.environ.items()):
        if name.startswith("_PYI_"):
            del os.environ[name]
        elif bundle in value and name in ("LD_LIBRARY_PATH", "PATH", "QT_PLUGIN_PATH", "QML2_IMPORT_PATH"):
            os.environ[name] = os.pathsep.join(part for part in value.split(os.pathsep) if not part.startswith(bundle))
            if not os.environ[name]:
                del os.environ[name]
    if sys.platform == "win32":
        import ctypes

        ctypes.WinDLL("kernel32").SetDllDirectoryW(None)


def _shells_environment() -> dict[str, str]:
    """Returns the environment of the user's login shell, unless Closeout was started from a terminal.

    Version managers such as nvm exist only in the shell's start-up files, which a login item has not run.
    """
    shell = os.environ.get("SHELL")
    if sys.platform != "win32" and shell and "TERM" not in os.environ:
        with contextlib.suppress(Unreadable):
            entries = run([shell, "-ilc", r"printf '\0'; /usr/bin/env -0"], timeout=5).output.split("\0")[1:]
            return dict(entry.split("=", 1) for entry in entries if "=" in entry)
    return {}


def login_environment() -> dict[str, str]:
    """Returns the environment for a new DSH. An agent shell's markers are removed, or it would look like a leftover."""
    marks = ("DSH_SESSION_ID", "DSH_SHELL", "DSH_PROFILE", "DSH_PROFILE_DIR", "DSH_WEB_URL")
    return {name: value for name, value in (dict(os.environ) | _shells_environment()).items() if name not in marks}


def open_in_browser(address: str) -> None:
    if sys.platform == "win32":
        try:
            os.startfile(address)
        except OSError:  # Its text would quote the address, which may hold a token.
            raise Unreadable(msg("no browser could be opened")) from None
    else:
        opener = find("open" if sys.platform == "darwin" else "xdg-open")
        if not opener:
            raise Unreadable(msg("no browser could be opened"))
        start([opener, address], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def open_as_text(path: Path) -> None:
    """Opens a file in a text editor on Windows or macOS, where opening a script in the usual way would run it."""
    editor = [os.path.expandvars(r"%SystemRoot%\notepad.exe")] if sys.platform == "win32" else ["/usr/bin/open", "-t"]
    start([*editor, str(path)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _usual_places() -> list[str]:
    return [os.path.expandvars(os.path.expanduser(place)) for place in _USUAL_PLACES.get(sys.platform, ())]


def widen_path() -> None:
    """Adds to PATH the folders that the user's terminal would search. The tray needs this, as it starts at login."""
    paths = filter(None, (_shells_environment().get("PATH"), os.environ.get("PATH", os.defpath)))
    folders = os.pathsep.join(paths).split(os.pathsep)
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys([*folders, *filter(os.path.isdir, _usual_places())]))


def find(name: str) -> str | None:
    """Looks for a program on PATH, and then in the usual places.

    Unlike Windows' own search, it never looks in the working directory, whose files may be anyone's.
    """
    folders = [*os.environ.get("PATH", os.defpath).split(os.pathsep), *_usual_places()]
    endings = (".exe", ".cmd", ".bat") if sys.platform == "win32" else ("",)
    for folder in filter(os.path.isabs, folders):
        for ending in endings:
            program = shutil.which(os.path.join(folder, name + ending))
            if program and not _is_apples_stub(program):
                return program
    return None


def _is_apples_stub(program: str) -> bool:
    """Whether this is macOS's own git without the developer tools. That only opens a dialog that offers them."""
    if sys.platform != "darwin" or program != "/usr/bin/git":
        return False
    tools = run(["/usr/bin/xcode-select", "-p"], timeout=5)
    return bool(tools.code) or not os.path.isdir(tools.output.strip())


def window_flags() -> int:
    """Returns the creation flags that keep a child from opening a console window on Windows.

    A child shares Closeout's console if there is one: in DSH's sandbox, a child that needs its own dies at once.
    """
    if sys.platform == "win32":
        import ctypes

        has_console = ctypes.WinDLL("kernel32").GetConsoleCP() != 0
        return subprocess.CREATE_NEW_PROCESS_GROUP if has_console else subprocess.CREATE_NO_WINDOW
    return 0


def own_program(name: str) -> list[str]:
    """The command that runs `closeout` or `closeout-tray`, by full path, since PATH may lack it."""
    here = Path(sys.executable).parent
    file = f"{name}.exe" if sys.platform == "win32" else name
    folders = [here, here / "Scripts"]
    if not getattr(sys, "frozen", False):
        folders.insert(0, Path(sys.argv[0]).absolute().parent)
    for folder in folders:
        if (folder / file).is_file():
            return [str(folder / file)]
    if name == "closeout":
        return [sys.executable.replace("pythonw.exe", "python.exe"), "-P", "-m", "tray_app.cli"]
    windowless = here / "pythonw.exe"
    return [str(windowless) if windowless.exists() else sys.executable, "-m", "tray_app.ui"]


def start(command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    """Starts a program in its own process group, so that `end` reaches its children and Ctrl+C does not."""
    options.setdefault("creationflags", window_flags())
    options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("start_new_session", True)
    try:
        return subprocess.Popen(command, **options)
    except OSError as error:
        raise Unreadable(msg("{name} could not be started: {cause}", name=command[0], cause=cause_of(error))) from None


def start_helper(command: Sequence[str], **options: int) -> "subprocess.Popen[bytes]":
    """Starts a helper process of Closeout, connected by pipes. It has a low priority, to give way to the UI and DSH."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    # It gets no session of its own, since Linux gives each session a full share of the processor at any priority.
    child = start(command, cwd=RESOURCES, start_new_session=False, process_group=0, **pipes, **options)
    with contextlib.suppress(psutil.Error):
        psutil.Process(child.pid).nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    return child


def end(child: "subprocess.Popen[bytes]") -> None:
    """Kill a program that Closeout itself started, with all that it started in turn."""
    if child.poll() is None:
        with contextlib.suppress(psutil.Error):
            for process in psutil.Process(child.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.kill()
        child.kill()
    with contextlib.suppress(subprocess.TimeoutExpired):  # A process that is stuck on a hung mount cannot die.
        child.wait(2)


class Finished(Struct, frozen=True):
    code: int
    output: str
    errors: str


@contextlib.contextmanager
def input_file(content: bytes) -> Iterator[IO[bytes]]:
    """A nameless file to give a program as its standard input.

    A pipe would not do: `finish` waits in short steps, and `communicate` cannot go on writing after a timeout.
    """
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file


def finish(
    child: "subprocess.Popen[bytes]", name: str, timeout: float, cancel: threading.Event | None = None
) -> Finished:
    """Waits for a child and returns its output. After a timeout or a cancel, it ends the child and raises."""
    deadline = time.monotonic() + timeout
    try:
        while True:
            time_left = deadline - time.monotonic()
            if time_left <= 0:
                break
            if cancel and cancel.is_set():
                raise Cancelled
            with contextlib.suppress(subprocess.TimeoutExpired):
                output, errors = child.communicate(timeout=min(time_left, 0.2) if cancel else time_left)
                return Finished(
                    child.returncode, output.decode(errors="surrogateescape"), errors.decode(errors="replace")
                )
    finally:
        end(child)
    raise TimedOut(msg("{name} did not finish within {seconds} s", name=name, seconds=round(timeout)))


def run(
    command: Sequence[str],
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] = {},
    cancel: threading.Event | None = None,
) -> Finished:
    child = start(command, cwd=cwd, env={**os.environ, **env}, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    return finish(child, os.path.basename(command[0]), timeout, cancel)

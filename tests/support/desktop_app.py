"""A stand-in for DSH's desktop app, around the files build.

Real: DSH itself, on the profile `desktop`, with its plugins, sessions, web API and command line.

Imitated, from reading the app's source: the executable's name, the Windows layout of its folder, the host's arguments,
the app's own `dsh` command, the messages `quit-inspection` and `shutdown`, and a shell that outlives a crashed host.

Unlike the real app:
- The executable is Node, not Electron. There is no window, dialog, renderer process, updater or pnpm.
- The shell has one argument, `-`, for a script on its input. The real one has none, but on Linux psutil splits a lone
  argument at its spaces and then reports a cut name, so that the shell would not be seen at all.
- `app.asar` is a folder. The real one is an archive, so Closeout must not count on reading files inside it.
- macOS has the command `dsh` under `Contents/Resources`.
- The caller chooses the port, and the host can be entered with a token, as `dsh web` can.
"""

from __future__ import annotations

import contextlib
import http.cookiejar
import json
import os
import queue
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.support.mock_model import MockModel
from tests.support.web_host import PROGRAMS, WebHost, end_marked, free_port
from tray_app.system import programs

SCRIPTS = Path(__file__).with_name("desktop_app_scripts")
NAME = "DeepSeek Harness"
IS_WINDOWS = sys.platform == "win32"
COMMAND = "resources/runtime/cli/bin/dsh" + ".cmd" * IS_WINDOWS  # from the executable's folder
MODULES = "resources/app.asar/dsh/node_modules"
HOST_PACKAGE = "@deepseek-ai/dsh-desktop-host"
QUIT_QUESTION_SECONDS = 2


def install(dsh: Sequence[str], folder: Path) -> Path:
    """Lay the app out in `folder` and return its executable. `dsh` is Node and the entry of the files build."""
    node, entry = (Path(word).resolve() for word in dsh)
    app = folder.resolve() / NAME
    executable, host = app / (NAME + ".exe" * IS_WINDOWS), app / MODULES / HOST_PACKAGE
    if not executable.exists():
        shutil.rmtree(app, ignore_errors=True)
        shutil.copytree(entry.parents[3], app / MODULES, symlinks=True, copy_function=_link_or_copy)
        if not IS_WINDOWS:
            libraries = app.with_name("lib")  # a Node that is built as a shared library looks for it in ../lib
            libraries.unlink(missing_ok=True)
            libraries.symlink_to(node.parents[1] / "lib")
        shutil.copy(node, executable)  # through a link, the process's executable would be Node's own path
    (host / "lib").mkdir(parents=True, exist_ok=True)
    (host / "package.json").write_text(json.dumps({"name": HOST_PACKAGE, "type": "module"}))
    shutil.copy(SCRIPTS / "host.mjs", host / "lib/index.js")
    shutil.copy(SCRIPTS / "cli.mjs", host / "lib/cli.js")
    words = shlex.join([str(executable), "--expose-internals", str(host / "lib/cli.js")])
    (app / COMMAND).parent.mkdir(parents=True, exist_ok=True)
    script = f'#!/bin/sh\nexport ELECTRON_RUN_AS_NODE=1\nexec {words} "$@"\n'
    (app / COMMAND).write_text("@exit 1" if IS_WINDOWS else script)  # Closeout must never run the batch file.
    (app / COMMAND).chmod(0o755)
    return executable


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


class App:
    """The running app. Raises RuntimeError if its host does not start, unless that is expected."""

    rpc, turn, prompt = WebHost.rpc, WebHost.turn, WebHost.prompt
    _is_early = False

    def __init__(self, executable: Path, home: Path, cwd: Path, model: MockModel, starts: bool = True) -> None:
        port = free_port()
        root = home.parent / "app-user"
        self.home, self.cwd, self.model, self.url = home, cwd, model, f"http://127.0.0.1:{port}"
        (root / "bin").mkdir(parents=True, exist_ok=True)
        for name in () if IS_WINDOWS else PROGRAMS:  # a PATH on which DSH finds no service manager
            if shutil.which(name) and not (root / "bin" / name).exists():
                (root / "bin" / name).symlink_to(shutil.which(name))
        self.env = {
            **(os.environ if IS_WINDOWS else {"PATH": str(root / "bin")}),
            "HOME": str(root),
            "TMPDIR": str(root),
            "DSH_HOME": str(home),
            "DSH_TELEMETRY_DISABLED": "1",
            "DEEPSEEK_BASE_URL": model.url,
            "DEEPSEEK_API_KEY": "mock",
            "DSH_PERMISSION_MODE": "danger-full-access",
        }
        self.log = root / "app.log"
        patch = root / "overlay.yml"  # these rows would take the scripted model's replies
        patch.write_text(
            json.dumps([{"id": row, "disabled": True} for row in ("session-title-llm", "session-log-deepseek")])
        )
        control = socket.create_server(("127.0.0.1", 0))
        control.settimeout(60)
        self._messages: queue.Queue[dict[str, Any]] = queue.Queue()
        self._questions = 0
        told = {
            "STAND_IN_TEST": str(control.getsockname()[1]),
            "STAND_IN_PORT": str(port),
            "STAND_IN_PATCH": str(patch),
        }
        with control, open(SCRIPTS / "shell.mjs") as script, open(self.log, "w") as log:
            self.process = subprocess.Popen(
                [executable, "-"],
                cwd=root,
                env=self.env | told,
                stdin=script,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            self._channel = control.accept()[0]
        threading.Thread(target=self._read, daemon=True).start()
        cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        self._browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)
        try:
            if starts:
                self._browser.open(self._receive(90, type="ready")["url"], timeout=60).close()
            else:
                self._receive(90, type="host-ended")
        except BaseException:
            self.__exit__()
            raise

    def inspect_quit(self) -> dict[str, Any] | None:
        """Ask what the shell asks before a quit, and return the host's first answer: `activeTasks`, `scheduledTasks`.

        None if it does not come in time. The real shell then asks the user, as it does if either is true.
        """
        self._questions += 1
        question = {"type": "quit-inspection", "requestId": self._questions}
        self._send(**question)
        try:
            return self._receive(QUIT_QUESTION_SECONDS, **question)
        except TimeoutError:
            return None

    def inspect_update(self) -> None:
        """Send what the shell sends for Install and Restart."""
        self._send(type="update-tasks", action="inspect", requestId=0)

    def crash_host(self) -> None:
        """Kill the host. The shell stays."""
        self._send(type="crash-host")
        self._receive(10, type="host-ended")

    def quit(self) -> None:
        """Quit without asking, and wait until the host and the shell have ended."""
        self._send(type="quit")
        self.process.wait(20)

    def _send(self, **message: object) -> None:
        self._channel.sendall(json.dumps(message).encode() + b"\n")

    def _read(self) -> None:
        with contextlib.suppress(OSError), self._channel.makefile() as lines:
            for line in lines:
                self._messages.put(json.loads(line))
        self._messages.put({"type": "host-ended"})

    def _receive(self, seconds: float, **wanted: object) -> dict[str, Any]:
        """The next message that has these fields. Others are dropped."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                message = self._messages.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                raise TimeoutError(f"the app did not send {wanted}") from None
            if wanted.items() <= message.items():
                return message
            if message["type"] == "host-ended":
                raise RuntimeError(f"the host has ended: {self.log.read_text()[-1000:]}")

    def __enter__(self) -> App:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            try:
                self.quit()
            except (OSError, subprocess.TimeoutExpired):
                programs.end(self.process)
        self._channel.close()
        end_marked(self.home)

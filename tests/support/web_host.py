"""A real `dsh web` against the scripted model: on a pseudo-terminal, or on Windows in a hidden console."""

import contextlib
import http.cookiejar
import json
import os
import random
import re
import select
import shutil
import socket
import subprocess
import sys
import threading
import urllib.request
import uuid

import psutil

from tests.support import places
from tests.support.places import until

PROGRAMS = ("bash", "sh", "sleep", "setsid", "nohup", "env", "ps", "node", "git", "sed", "touch", "bwrap", "true")

# The 0.1.5rc1 wheel can only make sessions from a copy of its presets on disk.
COPY_PRESETS = """\
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
function copy(from, to) {
  if (!statSync(from).isDirectory()) return writeFileSync(to, readFileSync(from))
  mkdirSync(to, { recursive: true })
  for (const name of readdirSync(from)) copy(join(from, name), join(to, name))
}
export function apply() {
  const presets = join(dirname(process.pkg.entrypoint), 'node_modules/@deepseek-ai/dsh-agent-presets/presets')
  copy(presets, process.env.PRESETS)
  process.exit(0)
}
"""


def _presets(root):
    presets = places.TOOLS / f"presets-{places.OLDER}"
    if not presets.exists():
        (root / "presets.mjs").write_text(COPY_PRESETS)
        (root / "presets.yml").write_text(json.dumps([{"insert": [{"id": "presets", "name": "./presets.mjs"}]}]))
        draft = presets.with_name(f"presets-{os.getpid()}")
        environment = {"DSH_HOME": str(root / "presets-home"), "PRESETS": str(draft)}
        command = [places.dsh(places.OLDER), "--profile", "sdk", "--patch", root / "presets.yml"]
        subprocess.run(command, env=environment | {"DSH_TELEMETRY_DISABLED": "1"}, timeout=60, check=True, input=b"")
        with contextlib.suppress(OSError):  # another worker was faster
            draft.rename(presets)
    return presets


def free_port():
    """One below the range from which the system gives ports to connections, which could take it before DSH does."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def end_marked(home):
    """Kills what the agents of this one home left running."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            environment = process.environ()
            if environment.get("DSH_HOME") == str(home) and "DSH_SESSION_ID" in environment:
                process.kill()


class WebHost:
    """`on_windows_node` takes DSH on Node on Windows, where the wheel's launcher kills its host at a Ctrl+C."""

    def __init__(
        self,
        release,
        home,
        cwd,
        model,
        rows=(),
        on_windows_node=False,
        profile="web",
        port=None,
        program=None,
        **variables,
    ):
        program = [program or places.dsh(release)]
        if on_windows_node and sys.platform == "win32":
            program = [places.node(), places.dsh_entry()]
        self.home = home
        self.cwd = cwd
        self.model = model
        self.output = ""
        self._is_early = release == places.FROM_NPM
        root = home.parent / "host"
        port = port or free_port()
        self.url = f"http://127.0.0.1:{port}"
        root.mkdir(exist_ok=True)
        rows = [*({"id": row, "disabled": True} for row in ("session-title-llm", "session-log-deepseek")), *rows]
        if release == places.OLDER:
            config = {
                "default": "standard",
                "includeShippedRoot": False,
                "roots": [{"path": str(_presets(root)), "trust": "system"}],
            }
            rows.append({"id": "agent-presets", "config": config})
        overlay = root / f"overlay-{port}.yml"
        overlay.write_text(json.dumps(rows))
        self.model_environment = {
            "DSH_TELEMETRY_DISABLED": "1",
            "DEEPSEEK_BASE_URL": model.url,
            "DEEPSEEK_API_KEY": "mock",
            "DSH_PERMISSION_MODE": "danger-full-access",
        }
        environment = {"HOME": str(root), "DSH_HOME": str(home)} | self.model_environment | variables
        command = [*program, "--profile", profile, "--patch", overlay, "--no-open", "--port", str(port)]
        self._closed = threading.Event()
        if sys.platform == "win32":
            self._start_in_console(command, environment)
        else:
            self._start_on_terminal(command, environment, root)
        self.pid = self.process.pid
        cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        self._browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)
        try:  # the documented way in: open the URL that DSH prints
            login = until(lambda: re.search(r"dsh web: (http://[\w./:?=-]+)\s", self.output) or not self.is_running, 60)
            assert login is not True, f"DSH did not start: {self.output}"
            self._browser.open(login[1]).close()
        except BaseException:
            self.__exit__()
            raise

    def _start_in_console(self, command, environment):
        def read():
            with self.process.stdout:
                for line in self.process.stdout:
                    self.output += line.decode(errors="replace")

        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        flags = subprocess.CREATE_NO_WINDOW
        self.process = subprocess.Popen(
            command, cwd=self.cwd, env=os.environ | environment, creationflags=flags, **pipes
        )
        threading.Thread(target=read, daemon=True).start()

    def _start_on_terminal(self, command, environment, root):
        import fcntl
        import pty
        import termios

        (root / "bin").mkdir(exist_ok=True)
        for name in PROGRAMS:  # a PATH on which DSH finds no service manager
            found = shutil.which(name)
            if found and not (root / "bin" / name).exists():
                (root / "bin" / name).symlink_to(found)
        environment = {"PATH": str(root / "bin"), "HOME": str(root), "TMPDIR": str(root)} | environment
        self._terminal, their_end = pty.openpty()
        self.process = subprocess.Popen(
            command,
            cwd=self.cwd,
            env=environment,
            stdin=their_end,
            stdout=their_end,
            stderr=their_end,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(their_end)
        threading.Thread(target=self._read, daemon=True).start()

    def kill(self):
        places.kill_dsh(self.process)

    @property
    def is_running(self):
        return self.process.poll() is None

    def _read(self):
        try:
            while not self._closed.is_set():
                if select.select([self._terminal], [], [], 0.02)[0]:
                    self.output += os.read(self._terminal, 65536).decode(errors="replace")
        except OSError:
            self._closed.wait()
        os.close(self._terminal)

    def ctrl_c(self):
        if sys.platform == "win32":
            subprocess.run([*places.CONSOLE, "ctrl-c", str(self.pid)], check=True, timeout=60)
        else:
            os.write(self._terminal, b"\x03")

    def close_terminal(self):
        self._closed.set()

    def rpc(self, method, **args):
        method, payload = (method.replace("/", "."), args["request"]) if self._is_early else (method, {"args": args})
        body = {"type": "client-request", "rpcId": str(uuid.uuid4()), "method": method, "payload": payload}
        request = urllib.request.Request(
            f"{self.url}/api/{method}", json.dumps(body).encode(), {"content-type": "application/json"}
        )
        with self._browser.open(request, timeout=60) as response:
            result = json.load(response)["result"]
        assert result["ok"], result
        return result.get("value")

    def turn(self, *replies, session=None, prompt="Fix login"):
        """Starts a scripted turn, and returns its session once the model has played every reply."""
        session = session or self.rpc("session/create", request={"cwd": str(self.cwd)})["sessionId"]
        self.model.queue(session, *replies)
        self.prompt(session, prompt)
        until(lambda: not self.model.queues[session], 120)
        return session

    def prompt(self, session, text):
        content = {"requestId": str(uuid.uuid4()), "mode": "queue", "content": [{"type": "text", "text": text}]}
        self.rpc("session/prompt", request={"sessionId": session, **content})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.close_terminal()
        end_marked(self.home)

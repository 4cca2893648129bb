"""Every test gets a home of its own, so that none can touch the real ~/.dsh, ~/.bsk, settings or autostart."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from tests.support import namespace, places
from tests.support.daemon import Bsk
from tests.support.mock_model import MockModel
from tests.support.watched import Watched
from tray_app.cli.main import main
from tray_app.dsh.digests import Digests
from tray_app.model import text

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure():
    """DSH, pnpm and git make and delete files by the thousand, which on a slow disk is most of the tests' time."""
    memory = "/dev/shm"
    if (
        sys.platform == "linux"
        and os.path.isdir(memory)
        and shutil.disk_usage(memory).free > 8 << 30
        and not os.statvfs(memory).f_flag & os.ST_NOEXEC
    ):
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", memory)


def pytest_xdist_auto_num_workers():
    """The tests often wait for another process, so one worker more than there are cores keeps all of them busy."""
    return min(os.cpu_count() or 1, 7) + 1


def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.get_closest_marker("own_namespace") and not os.environ.get(namespace.INSIDE):
        namespace.rerun_inside(pyfuncitem)
        return True
    return None


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("DSH_", "XDG_", "GIT_", "npm_config_"))]:
        if not name.startswith("GIT_PYTHON_"):  # A job of the last test may just be importing GitPython with these.
            monkeypatch.delenv(name)
    (tmp_path / "user").mkdir()
    for name, folder in {"HOME": "user", "USERPROFILE": "user", "DSH_HOME": "dsh", "BSK_HOME": "bsk"}.items():
        monkeypatch.setenv(name, str(tmp_path / folder))
    monkeypatch.setenv("CLOSEOUT_HOME", str(tmp_path / "closeout"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "xdg"))
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/none")  # so that no real shutdown is delayed
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PYTHONPATH", str(places.ROOT))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Digests, "leaves_heavy_work_to_helpers", False)  # which a tray sets for its whole process
    if sys.platform == "win32":
        monkeypatch.setattr("tray_app.system.login_windows.RUN", rf"Software\CloseoutTests\{os.getpid()}\Run")
        monkeypatch.setattr("tray_app.system.login_windows.APPROVED", rf"Software\CloseoutTests\{os.getpid()}\Approved")
    text.use_language("en")
    yield
    log = tmp_path / "closeout" / "log" / "closeout.log"
    logged = log.read_text("utf-8") if log.exists() else ""
    assert " ERROR " not in logged, f"an unexpected error was logged:\n{logged}"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "dsh").mkdir(exist_ok=True)
    return tmp_path / "dsh"


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "ws").mkdir()
    return (tmp_path / "ws").resolve()


class Answer(dict):
    code = 0

    def ids(self, *groups):
        return [finding["id"] for finding in self["findings"] if not groups or finding["group"] in groups]

    def one(self, kind):
        [found] = [finding for finding in self["findings"] if finding["id"] == kind]
        return found


class Keyboard(io.StringIO):
    """Answers each question with the next of these. A function among them is called while the question waits."""

    def __init__(self, answers):
        super().__init__()
        self._answers = iter(answers)

    def isatty(self):
        return True

    def readline(self):
        for answer in self._answers:
            if not callable(answer):
                return f"{answer}\n"
            answer()
        return ""


@pytest.fixture
def closeout(capsys, monkeypatch):
    """`closeout(…)` gives the JSON answer, `closeout.text(…)` the exit code and what was printed."""

    def as_text(*words, typing=None):
        capsys.readouterr()
        monkeypatch.setattr(sys, "stdin", io.StringIO() if typing is None else Keyboard(typing))
        code = main([str(word) for word in words])
        printed = capsys.readouterr()
        return SimpleNamespace(code=code, out=printed.out, err=printed.err)

    def as_json(*words, typing=None):
        printed = as_text(*words, "--json", typing=typing)
        answer = Answer(json.loads(printed.out))
        answer.code = printed.code
        return answer

    def without_privileges(*words):
        """Runs it as a process for which permissions count, also when the tests run as root."""
        is_root = sys.platform == "linux" and os.geteuid() == 0
        prefix = [places.program("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] if is_root else []
        done = subprocess.run([*prefix, *places.CLOSEOUT, *words, "--json"], capture_output=True, timeout=100)
        answer = Answer(json.loads(done.stdout))
        answer.code = done.returncode
        return answer

    as_json.text = as_text
    as_json.without_privileges = without_privileges
    return as_json


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def spawn(stack):
    """Starts a process that is killed when the test ends."""

    def start(*command, env=None, **options):
        child = subprocess.Popen([str(word) for word in command], env={**os.environ, **(env or {})}, **options)
        stack.callback(child.wait, 10)
        stack.callback(child.kill)
        return child

    return start


@pytest.fixture
def watch(stack):
    def start():
        watched = Watched()
        stack.callback(watched.service.stop)
        return watched

    return start


@pytest.fixture
def bsk(spawn):
    return Bsk(Path(os.environ["BSK_HOME"]), spawn)


@pytest.fixture
def model():
    with MockModel() as server:
        yield server


@pytest.fixture(params=places.RELEASES)
def release(request):
    return request.param


@pytest.fixture
def host(spawn, tmp_path, home):
    """A process with a host's command line."""
    script = tmp_path / "node_modules" / "@deepseek-ai" / "dsh" / "lib" / "bin.js"
    script.parent.mkdir(parents=True)
    script.write_text("console.log('up'); setTimeout(() => {}, 120000)")
    (script.parents[1] / "package.json").write_text('{"name": "@deepseek-ai/dsh"}')

    def start(profile="web", **env):
        child = spawn(places.program("node"), script, profile, env=env, stdout=subprocess.PIPE)
        child.stdout.readline()
        return child

    return start

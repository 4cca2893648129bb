"""Real faults, in Linux namespaces of a test's own: nothing outside the test sees its mounts or its limits."""

import contextlib
import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import places

INSIDE = "CLOSEOUT_TEST_NAMESPACE"
UNSHARE = ("unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child")


def rerun_inside(test):
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux with user namespaces")
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("needs /dev/fuse")
    name = test.nodeid.partition("@")[0]
    scratch = test.funcargs["tmp_path"] / "in"
    command = [*UNSHARE, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--basetemp", scratch, name]
    done = subprocess.run(
        command, cwd=places.ROOT, env=os.environ | {INSIDE: "1"}, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 passed" in done.stdout, done.stdout + done.stderr


@contextlib.contextmanager
def _mounted(folder, kind, options, **popen):
    assert os.environ.get(INSIDE)
    subprocess.run(["mount", "-i", "-t", kind, "-o", options, "test", folder], check=True, timeout=10, **popen)
    yield
    subprocess.run(["umount", "--lazy", "--no-canonicalize", folder], check=True, timeout=10)


@contextlib.contextmanager
def hanging(folder):
    """Covers the folder with a FUSE mount whose server never answers, like a network drive that went away."""
    with open("/dev/fuse", "r+b", buffering=0) as server:
        options = f"fd={server.fileno()},rootmode=40000,user_id=0,group_id=0"
        with _mounted(folder, "fuse", options, pass_fds=[server.fileno()]):
            yield


def small_disk(folder):
    folder.mkdir(exist_ok=True)
    return _mounted(folder, "tmpfs", "size=2m")


def fill(folder):
    """Returns the file that takes up the rest of the disk."""
    with pytest.raises(OSError) as refusal, (filler := folder / "filler").open("wb", buffering=0) as file:
        for _ in range(1000):
            file.write(bytes(4096))
    assert refusal.value.errno == errno.ENOSPC
    return filler


def limit_inotify(what, count):
    assert os.environ.get(INSIDE)
    Path(f"/proc/sys/user/max_inotify_{what}").write_text(str(count))


def inotify_watches():
    count = 0
    for path in Path("/proc/self/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            count += path.read_text().count("inotify wd")
    return count

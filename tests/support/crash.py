"""Runs the command, and dies as if killed at its Nth change to the disk: python -m tests.support.crash N WORDS…

With N as `full:N`, that change and all later ones fail as on a full disk instead.
"""

import errno
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tray_app.cli.main import main

KILLED = 137
_CHANGES = ("os.rename", "os.remove", "os.rmdir", "sqlite3.connect")


def die_at(step):
    is_full = step.startswith("full:")
    number = int(step.removeprefix("full:"))
    count = 0

    def watch(event, arguments):
        nonlocal count
        creates = event == "open" and isinstance(arguments[2], int) and arguments[2] & os.O_CREAT
        if not (creates or event in _CHANGES) or os.environ.get("CRASH_IN", "") not in str(arguments):
            return
        count += 1
        if is_full and creates and count >= number:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), arguments[0])
        if not is_full and count == number:
            os._exit(KILLED)

    sys.dont_write_bytecode = True
    sys.addaudithook(watch)


def _in_child(step, words, environment, output):
    os.environ.clear()
    os.environ.update(environment)
    descriptor = os.open(output, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    die_at(step)
    sys.exit(main(words))


def _context():
    """Each run is forked from one process that has imported Closeout already. That takes a tenth of the time."""
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    features = Path(sys.modules["tray_app"].__file__).with_name("features")
    modules = [it.name for it in pkgutil.walk_packages([str(features)], "tray_app.features.")]
    context.set_forkserver_preload([__name__, *modules])
    return context


def run_and_crash(step, *words):
    """Returns the exit code, and in `stdout` all that was printed."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        output.touch()
        child = _context().Process(target=_in_child, args=(str(step), list(map(str, words)), dict(os.environ), output))
        child.start()
        child.join(60)
        child.kill()
        return subprocess.CompletedProcess(words, child.exitcode, output.read_bytes())


if __name__ == "__main__":
    die_at(sys.argv[1])
    sys.exit(main(sys.argv[2:]))

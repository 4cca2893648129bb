"""Runs the command, and dies as if killed at its Nth change to the disk: python -m tests.support.crash N WORDS…

With N as `full:N`, that change and all later ones fail as on a full disk instead.
"""

import errno
import os
import sys

from tray_app.cli.main import main

KILLED = 137


def die_at(step):
    count, is_full, number = 0, step.startswith("full:"), int(step.removeprefix("full:"))

    def watch(event, arguments):
        nonlocal count
        writes = event == "open" and isinstance(arguments[2], int) and arguments[2] & os.O_CREAT
        if (writes or event in ("os.rename", "os.remove", "os.rmdir", "sqlite3.connect")) and os.environ.get(
            "CRASH_IN", ""
        ) in str(arguments):
            count += 1
            if is_full and writes and count >= number:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), arguments[0])
            if not is_full and count == number:
                os._exit(KILLED)

    sys.dont_write_bytecode = True
    sys.addaudithook(watch)


if __name__ == "__main__":
    die_at(sys.argv[1])
    sys.exit(main(sys.argv[2:]))

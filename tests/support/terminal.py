"""Runs `closeout plugin` as a person at a terminal would."""

import json
import os
import subprocess

from tests.support import places


def at_terminal(*words, typing="", program=places.CLOSEOUT):
    import pty

    ours, theirs = pty.openpty()
    os.write(ours, f"{typing}\n".encode())
    done = subprocess.run(
        [*program, "plugin", *map(str, words), "--json"], stdin=theirs, stdout=subprocess.PIPE, timeout=200
    )
    os.close(ours)
    os.close(theirs)
    return json.loads(done.stdout or "{}")

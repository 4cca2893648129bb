"""Runs `closeout plugin` as a person at a terminal would."""

import json
import os
import subprocess
import sys

from tests.support import places


def at_terminal(*words, typing="", program=places.CLOSEOUT):
    command = [*program, "plugin", *map(str, words), "--json"]
    if sys.platform == "win32":
        command = [*places.CONSOLE, "type", typing, *command]
        done = subprocess.run(command, stdout=subprocess.PIPE, timeout=200, creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        ours, theirs = os.openpty()
        os.write(ours, f"{typing}\n".encode())
        done = subprocess.run(command, stdin=theirs, stdout=subprocess.PIPE, timeout=200)
        os.close(ours)
        os.close(theirs)
    return json.loads(done.stdout or "{}")

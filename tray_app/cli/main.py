"""Picks the subcommand, and turns every failure into a message and an exit code."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from tray_app import text
from tray_app.cli import output
from tray_app.cli.arguments import BadArguments
from tray_app.system import error_log, programs
from tray_app.text import msg

# Imported only when used, since the checks have to start fast.
_SUBCOMMANDS = {
    "windows": "stop",
    "leftovers": "stop",
    "quit": "quit",
    "profile": "profile",
    "plugin": "plugin",
    "companion": "setup",
    "skill": "setup",
    "autostart": "setup",
    "uninstall": "setup",
}


def _dispatch(words: list[str]) -> int:
    name = next((word for word in words if word not in ("--json", "--zh", "--cn")), "")
    if name not in _SUBCOMMANDS:
        from tray_app.cli import check

        return check.run(words)
    words.remove(name)
    code: int = importlib.import_module(f"tray_app.cli.{_SUBCOMMANDS[name]}").run(name, words)
    return code


def main(argv: Sequence[str] | None = None) -> int:
    programs.restore_users_environment()
    words = list(sys.argv[1:] if argv is None else argv)
    text.use_language("zh" if {"--zh", "--cn"} & set(words) else "en")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a pipe on Windows is in a code page that lacks most characters
            stream.reconfigure(errors="backslashreplace")
    try:
        code = _dispatch(words)
        sys.stdout.flush()
    except BadArguments as error:
        output.failure(error.cause, "--json" in words)
        return 2
    except KeyboardInterrupt:
        output.failure(msg("interrupted"), "--json" in words)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        output.failure(error_log.explain(error), "--json" in words)
        return 1
    return code

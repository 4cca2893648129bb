"""GitPython builds each git command line, and Closeout starts the process.

Importing this module takes a while, so it is only imported when git is first needed.
"""

import os
import re
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from tray_app.model.assets import RESOURCES
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system import programs

# Git sets these inside its hooks. They would point every command at that one repository.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
OLDEST_VERSION = (2, 21)  # the first that knows `git log --format=%S`
_supported_programs: set[str] = set()


@contextmanager
def _gitpython_probe_disabled() -> Iterator[None]:
    """Keeps GitPython from running git while it is imported.

    It would run the first `git` that it finds, which on Windows may be one in the working directory.
    """
    overrides = {"GIT_PYTHON_REFRESH": "quiet", "GIT_PYTHON_GIT_EXECUTABLE": str(RESOURCES / "no-git")}
    users_values = {name: os.environ[name] for name in overrides if name in os.environ}
    os.environ.update(overrides)
    try:
        yield
    finally:
        for name in overrides:
            os.environ.pop(name, None)
        os.environ.update(users_values)


with _gitpython_probe_disabled():
    from git import Git


class GitCommand(Git):
    """Each git subcommand is a method, as in `git.log("HEAD", max_count=1)`, and returns a `Finished`.

    GitPython's own way to start a process has no time limit on Windows, and always asks for a new console there, which
    DSH's sandbox refuses.
    """

    def __init__(self, folder: Path, time_limit: float, cancel: threading.Event | None = None) -> None:
        super().__init__(folder)
        program = programs.find("git")
        if program is None:
            raise Unreadable(msg("git was not found"))
        self._program = program
        self._folder = folder
        self._time_limit = time_limit
        self._cancel = cancel

    def execute(  # type: ignore[override]
        self, command: Sequence[Any], istream: IO[bytes] | None = None, env: dict[str, str] | None = None
    ) -> programs.Finished:
        """GitPython calls this with a whole command line. The git that Closeout found replaces its first word."""
        inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
        # Git's messages are searched for warnings, so they must be in English.
        environment = inherited | {"LANGUAGE": "C", "LC_ALL": "C"} | self.environment() | (env or {})
        child = programs.start(
            [self._program, "-C", str(self._folder), *command[1:]],
            env=environment,
            stdin=istream or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        return programs.finish(child, "git", self._time_limit, self._cancel)

    def require_supported_version(self) -> None:
        """Raises Unreadable for a git that is too old, since it would give wrong answers without an error."""
        if self._program in _supported_programs:
            return
        match = re.search(r"(\d+)\.(\d+)", self.execute(["git", "--version"]).output)
        if match and (int(match[1]), int(match[2])) < OLDEST_VERSION:
            oldest = ".".join(map(str, OLDEST_VERSION))
            raise Unreadable(msg("git {version} is too old; Closeout needs {oldest}", version=match[0], oldest=oldest))
        _supported_programs.add(self._program)

    def run(
        self,
        subcommand: str,
        *arguments: str,
        stdin_data: bytes = b"",
        env: dict[str, str] | None = None,
        **options: object,
    ) -> programs.Finished:
        """Runs a git subcommand. `stdin_data` goes to its standard input.

        The options become flags: `max_count=1` gives `--max-count=1`, and `z=True` gives `-z`.
        """
        with programs.input_file(stdin_data) as file:
            finished: programs.Finished = getattr(self, subcommand)(*arguments, istream=file, env=env, **options)
            return finished

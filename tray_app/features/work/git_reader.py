"""Asks git without changing anything, taking a lock, fetching, or starting a program that a repository names."""

import functools
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tray_app.model.assets import RESOURCES
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system import programs

if TYPE_CHECKING:
    from git import Git

TIME_LIMIT = 60
_SETTINGS = (
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    "log.showSignature=false",
    "protocol.allow=never",
    "core.longpaths=true",
)
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_TERMINAL_PROMPT": "0",
}
# Set inside git's hooks, and would point every question at that one repository.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


_importing = threading.Lock()


@functools.cache
def load() -> "type[Git]":
    """GitPython's import runs whatever `git` it finds, and fails with it. Each command here names its git in full."""
    without_git = {"GIT_PYTHON_REFRESH": "quiet", "GIT_PYTHON_GIT_EXECUTABLE": str(RESOURCES / "no-git")}
    with _importing:
        users = {name: os.environ[name] for name in without_git if name in os.environ}
        os.environ.update(without_git)
        try:
            import git.cmd
        finally:
            for name in without_git:
                del os.environ[name]
            os.environ.update(users)
    if sys.platform == "win32":  # where it has no option against CREATE_NO_WINDOW
        git.cmd.safer_popen = functools.partial(subprocess.Popen, creationflags=programs.window_flags())
    return git.cmd.Git


def program() -> str:
    if (found := programs.find("git")) is None:
        raise Unreadable(msg("git was not found"))
    return found


class GitReader:
    def __init__(self, folder: Path) -> None:
        for name in _REDIRECTIONS:
            os.environ.pop(name, None)
        self._git = load()(folder)
        # The ceiling keeps a broken .git from being answered for by a repository further up.
        self._environment = {**_ENVIRONMENT, "GIT_CEILING_DIRECTORIES": str(folder.parent)}
        self._command = [program(), "-C", str(folder), *(word for setting in _SETTINGS for word in ("-c", setting))]
        settings = self.ask("config", "--list", "--name-only", "-z").split("\0")
        self.has_remotes = any(re.fullmatch(r"remote\..+\.url", name) for name in settings)
        # `git status` runs a file through its filter to see whether it changed.
        for name in {name.rpartition(".")[0] for name in settings if re.fullmatch(r"filter\..+\.\w+", name)}:
            if "=" in name:
                raise Unreadable(msg("its configuration names a filter that cannot be switched off"))
            self._command += ["-c", f"{name}.clean=", "-c", f"{name}.process=", "-c", f"{name}.required=false"]

    def ask(self, *arguments: str, may_warn: bool = False, lines: Iterable[str] | None = None) -> str:
        """`lines` go to its standard input."""
        with programs.input_file(os.fsencode("".join(f"{line}\n" for line in lines or ()))) as file:
            stdin: Any = file
            running = self._git.execute([*self._command, *arguments], stdin, as_process=True, env=self._environment)
            assert running.proc
            done = programs.finish(running.proc, "git", TIME_LIMIT)
        unread = re.search(r"^(warning: could not open|error:).*|.*Permission denied", done.errors, re.MULTILINE)
        if done.code or (unread and not may_warn):
            said = unread[0] if unread and not done.code else done.errors.strip().partition("\n")[0]
            raise Unreadable(msg("git refused: {error}", error=said[:300] or done.code))
        return done.output

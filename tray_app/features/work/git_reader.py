"""Asks git without changing anything, taking a lock, fetching, or starting a program that a repository names."""

import functools
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tray_app.dsh import sandbox
from tray_app.features.work.git_folders import git_folder
from tray_app.features.work.private_git_dir import PrivateGitDir, Settings
from tray_app.model.assets import RESOURCES
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system import programs

if TYPE_CHECKING:
    from git import Git

TIME_LIMIT = 60
_PUSH_SETTINGS = re.compile(r"branch\..+\.(pushremote|remote)|remote\.pushdefault")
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


def _refusal(done: programs.Finished) -> Unreadable:
    said = done.errors.strip().partition("\n")[0]
    return Unreadable(msg("git refused: {error}", error=said[:300] or done.code))


class GitReader:
    """It sees the refs as they were when it was made."""

    def __init__(self, folder: Path) -> None:
        for name in _REDIRECTIONS:
            os.environ.pop(name, None)
        self._folder = folder
        self._git = load()(folder)
        if not (git_folder(folder) / "HEAD").is_file():
            raise Unreadable(msg("it is not a git repository"))
        settings = self._read_settings()
        self._private = PrivateGitDir(folder, settings)
        urls = (re.fullmatch(r"remote\.(.+)\.url", key) for key, _ in settings)
        self.remotes = sorted({url[1] for url in urls if url})
        self.push_settings = {key: value for key, value in settings if _PUSH_SETTINGS.fullmatch(key)}

    @property
    def has_remotes(self) -> bool:
        return bool(self.remotes)

    def _run(self, arguments: Sequence[str], environment: dict[str, str], fed: bytes = b"") -> programs.Finished:
        command = [program(), "--no-pager", "-C", str(self._folder), *arguments]
        with programs.input_file(fed) as file:
            stdin: Any = file
            running = self._git.execute(command, stdin, as_process=True, env=_ENVIRONMENT | environment)
            assert running.proc
            return programs.finish(running.proc, "git", TIME_LIMIT)

    def _read_settings(self) -> Settings:
        """The one command that sees the real configuration. It only prints it."""
        done = self._run(["config", "--list", "-z"], {"GIT_DIR": str(git_folder(self._folder))})
        if done.code or done.errors:
            raise _refusal(done)
        settings = []
        for entry in filter(None, done.output.split("\0")):
            key, has_value, value = entry.partition("\n")
            settings.append((key, value if has_value else "true"))
        return settings

    def _ask(self, arguments: Sequence[str], lines: Iterable[str] = ()) -> programs.Finished:
        with sandbox.temporary_folder("git") as place:
            return self._run(arguments, self._private.write(place), os.fsencode("".join(f"{it}\n" for it in lines)))

    def ask(self, *arguments: str, lines: Iterable[str] | None = None) -> str:
        """`lines` go to its standard input. What git could only read in part is refused too."""
        done = self._ask(arguments, lines or ())
        if done.code:
            raise _refusal(done)
        unread = re.search(r"^(warning: could not open|error:).*|.*Permission denied", done.errors, re.MULTILINE)
        if unread:
            raise Unreadable(msg("git refused: {error}", error=unread[0][:300]))
        return done.output

    def ask_if_any(self, *arguments: str) -> str | None:
        """For a question to which git answers "there is none" by exiting with 1."""
        done = self._ask(arguments)
        if done.code > 1:
            raise _refusal(done)
        return done.output.strip() or None

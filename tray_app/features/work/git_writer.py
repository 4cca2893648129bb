"""Git with the user's own configuration, only for running a save. It never asks for a password."""

import threading
from pathlib import Path
from typing import Any

from tray_app.features.work import git_reader
from tray_app.model.problems import Unreadable
from tray_app.model.secrets import mask
from tray_app.model.text import msg, shortened
from tray_app.system import programs

_LIMIT = 600
_NEVER_ASK = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
_SETTINGS = ("core.fsmonitor=", "core.splitIndex=false", "core.longpaths=true", "index.sparse=false")


class GitWriter:
    def __init__(self, folder: Path, cancel: threading.Event | None = None, index: Path | None = None) -> None:
        """With `index`, the repository's own is left alone."""
        self._git, self._cancel = git_reader.load()(folder), cancel
        self._command = [git_reader.program(), *(word for setting in _SETTINGS for word in ("-c", setting))]
        self._environment = _NEVER_ASK | ({"GIT_INDEX_FILE": str(index)} if index else {})

    def run(self, *arguments: str, fed: str | None = None) -> str:
        # In a session of its own, ssh has no terminal to ask in.
        options: dict[str, Any] = {"env": self._environment, "start_new_session": True}
        with programs.input_file((fed or "").encode(errors="surrogateescape")) as file:
            stdin: Any = file
            running = self._git.execute([*self._command, *arguments], stdin, as_process=True, **options)
            assert running.proc
            ran = programs.finish(running.proc, "git", _LIMIT, self._cancel)
        if ran.code:
            lines = [line.strip() for line in ran.errors.splitlines() if line.strip() and not line.startswith("hint:")]
            raise Unreadable(msg("git refused: {error}", error=shortened(mask(" ".join(lines)), 600) or ran.code))
        return ran.output.strip()

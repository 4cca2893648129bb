"""Git with the user's own configuration, only for running a save. It never asks for a password."""

import threading
from pathlib import Path
from typing import Any

from tray_app.model.problems import Unreadable
from tray_app.model.secrets import mask
from tray_app.model.text import msg, shortened

_LIMIT = 600
_NEVER_ASK = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
_SETTINGS = ("core.fsmonitor=", "core.splitIndex=false", "core.longpaths=true", "index.sparse=false")


class GitWriter:
    def __init__(self, folder: Path, cancel: threading.Event | None = None, index: Path | None = None) -> None:
        """If `index` is given, git uses that file and leaves the repository's own index alone."""
        from tray_app.git.command import GitCommand

        self._git = GitCommand(folder, _LIMIT, cancel)
        self._git.set_persistent_git_options(c=list(_SETTINGS))
        self._git.update_environment(**_NEVER_ASK)
        if index:
            self._git.update_environment(GIT_INDEX_FILE=str(index))

    def run(self, subcommand: str, *arguments: str, stdin_data: str = "", **options: Any) -> str:
        """Returns the output of a git command, which gets `stdin_data` on its standard input. Raises Unreadable."""
        finished = self._git.run(
            subcommand, *arguments, stdin_data=stdin_data.encode(errors="surrogateescape"), **options
        )
        if finished.code:
            lines = [line.strip() for line in finished.errors.splitlines() if not line.startswith("hint:")]
            error_text = shortened(mask(" ".join(filter(None, lines))), 600)
            raise Unreadable(msg("git refused: {error}", error=error_text or finished.code))
        return finished.output.strip()

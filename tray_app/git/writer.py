"""Runs the git commands that change something, such as a commit or a push. They never ask for a password."""

import os
import re
import shlex
import threading
from pathlib import Path
from typing import Any

from tray_app.model.problems import Unreadable
from tray_app.model.secrets import mask
from tray_app.model.text import msg, shortened
from tray_app.system.programs import Finished

_TIME_LIMIT = 600  # seconds
_MAX_ERROR_LENGTH = 600
_NEVER_ASK = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
# These keep git from starting a monitor, from leaving files beside a temporary index, and from refusing a file.
_SETTINGS = (
    "core.fsmonitor=",
    "core.splitIndex=false",
    "core.longpaths=true",
    "core.safecrlf=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
)
_PROGRAM = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
_BATCH_OPTIONS = {"ssh": "-o BatchMode=yes", "plink": "-batch", "tortoiseplink": "-batch"}


def without_prompts(ssh_command: str) -> str:
    """Makes an ssh command fail where it would ask. On Windows it would ask in a hidden console, and wait there."""
    match = _PROGRAM.match(ssh_command)
    program = match[match.lastindex or 0] if match else ""
    name = re.split(r"[/\\]", program)[-1].lower().removesuffix(".exe")
    return f"{ssh_command} {_BATCH_OPTIONS[name]}" if name in _BATCH_OPTIONS else ssh_command


class GitWriter:
    """Git with the user's own configuration, so the repository's hooks and filters run. Only actions may use it."""

    def __init__(self, folder: Path, cancel: threading.Event | None = None, index: Path | None = None) -> None:
        """If `index` is given, git uses that file and leaves the repository's own index alone."""
        from tray_app.git.command import GitCommand

        self._git = GitCommand(folder, _TIME_LIMIT, cancel)
        self._git.set_persistent_git_options(c=list(_SETTINGS), literal_pathspecs=True)
        self._git.update_environment(**_NEVER_ASK)
        if index:
            self._git.update_environment(GIT_INDEX_FILE=str(index))

    def attempt(self, subcommand: str, *arguments: str, stdin_data: str | bytes = "", **options: Any) -> Finished:
        """Runs a git command, which gets `stdin_data` on its standard input. It may fail."""
        if isinstance(stdin_data, str):
            stdin_data = stdin_data.encode(errors="surrogateescape")
        return self._git.run(subcommand, *arguments, stdin_data=stdin_data, **options)

    def run(self, subcommand: str, *arguments: str, **options: Any) -> str:
        """Like `attempt`, but returns the output, and raises Unreadable if git fails."""
        finished = self.attempt(subcommand, *arguments, **options)
        if finished.code:
            lines = [line.strip() for line in finished.errors.splitlines() if not line.startswith("hint:")]
            error_text = shortened(mask(" ".join(filter(None, lines))), _MAX_ERROR_LENGTH)
            raise Unreadable(msg("git refused: {error}", error=error_text or finished.code))
        return finished.output.removesuffix("\n")

    def is_enabled(self, setting: str) -> bool:
        return self.attempt("config", setting, bool=True).output.strip() == "true"

    def _ssh_command(self) -> str:
        """Returns the command that git would use for ssh."""
        named = os.environ.get("GIT_SSH_COMMAND") or self.attempt("config", "core.sshCommand").output.strip()
        program = Path(os.environ.get("GIT_SSH") or "ssh").as_posix()
        return named or shlex.quote(program)

    def _ssh_environment(self) -> dict[str, str]:
        return {"GIT_SSH_COMMAND": without_prompts(self._ssh_command())}

    def push(self, remote: str, refspec: str, **options: Any) -> None:
        """Pushes exactly one ref, whatever the settings would add to it."""
        options |= {"no_follow_tags": True, "recurse_submodules": "no"}
        self.run("push", "--", remote, refspec, env=self._ssh_environment(), **options)

    def delete_on_remote(self, remote: str, ref: str, commit_id: str) -> None:
        """Deletes a ref unless someone has moved it from that commit. It is no error if the ref is gone already."""
        try:
            self.push(remote, f":{ref}", force_with_lease=f"{ref}:{commit_id}")
        except Unreadable:
            if self.run("ls_remote", "--", remote, ref, env=self._ssh_environment()):
                raise

"""Runs the git commands that change something or reach a remote. They never ask for a password."""

import contextlib
import os
import re
import shlex
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tray_app.git.blobs import EXECUTABLE, REGULAR, Blob
from tray_app.git.reader import repository_named
from tray_app.model.problems import TimedOut, Unreadable
from tray_app.model.secrets import mask
from tray_app.model.text import msg, shortened
from tray_app.system import programs

_TIME_LIMIT = 600  # seconds
ANSWER_LIMIT = 45  # seconds for a remote to answer at all
_MAX_ERROR_LENGTH = 600
_NEVER_ASK = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
# These keep git from starting a program, from leaving files beside a temporary index, and from refusing a file.
_SETTINGS = (
    "core.fsmonitor=",
    "core.splitIndex=false",
    "core.longpaths=true",
    "core.safecrlf=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.ext.allow=never",
    "push.pushOption=",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=55",
)
_PROGRAM = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
_BATCH_OPTIONS = {"ssh": "-o BatchMode=yes -o ServerAliveInterval=15", "plink": "-batch", "tortoiseplink": "-batch"}


def without_prompts(ssh_command: str) -> str:
    """Makes an ssh command fail where it would ask. On Windows it would ask in a hidden console, and wait there."""
    match = _PROGRAM.match(ssh_command)
    program = match[match.lastindex or 0] if match else ""
    name = re.split(r"[/\\]", program)[-1].lower().removesuffix(".exe")
    return f"{ssh_command} {_BATCH_OPTIONS[name]}" if name in _BATCH_OPTIONS else ssh_command


def _null_separated(lines: Iterable[str]) -> str:
    return "".join(f"{line}\0" for line in lines)


class GitWriter:
    """Git with the user's own configuration, so that its filters run. Only actions may use it."""

    def __init__(self, folder: Path, cancel: threading.Event, index: Path | None = None) -> None:
        """If `index` is given, git uses that file and leaves the repository's own index alone."""
        self._folder = folder
        self._cancel = cancel
        self._environment = _NEVER_ASK | ({"GIT_INDEX_FILE": str(index)} if index else {})

    def attempt(
        self, subcommand: str, *arguments: str, stdin: str = "", time_limit: float = _TIME_LIMIT, **options: Any
    ) -> programs.Finished:
        """Runs a git command, which may fail. Hooks run only in a push."""
        from tray_app.git.command import GitCommand

        git = GitCommand(self._folder, time_limit, self._cancel)
        hooks = [] if subcommand == "push" else [f"core.hooksPath={os.devnull}"]
        git.set_persistent_git_options(c=[*_SETTINGS, *hooks], literal_pathspecs=True)
        data = stdin.encode(errors="surrogateescape")
        environment = self._environment | options.pop("env", {})
        return git.run(subcommand, *arguments, stdin_data=data, env=environment, **options)

    def run(self, subcommand: str, *arguments: str, **options: Any) -> str:
        """Like `attempt`, but returns the output, and raises Unreadable if git fails."""
        finished = self.attempt(subcommand, *arguments, **options)
        if finished.code:
            lines = [line.strip() for line in finished.errors.splitlines() if not line.startswith("hint:")]
            error_text = shortened(mask(" ".join(filter(None, lines))), _MAX_ERROR_LENGTH)
            raise Unreadable(msg("git refused: {error}", error=error_text or finished.code))
        return finished.output.removesuffix("\n")

    def setting(self, key: str, **options: Any) -> str:
        return self.attempt("config", key, **options).output.strip()

    def set_blobs(self, blobs: Mapping[str, Blob]) -> None:
        """Puts the blobs into the index, and removes the paths of those that are absent."""
        # Unlike --remove, this also works where a file of that name in another letter case is on the disk.
        removed = _null_separated(path for path, blob in blobs.items() if not blob.exists)
        self.run("update_index", "--stdin", force_remove=True, z=True, stdin=removed)
        entries = (f"{blob.mode} {blob.id}\t{path}" for path, blob in blobs.items() if blob.exists)
        self.run("update_index", "--index-info", z=True, stdin=_null_separated(entries))

    def add_working_files(self, modes: Mapping[str, str]) -> None:
        for mode in set(modes.values()):
            paths = _null_separated(path for path in modes if modes[path] == mode)
            chmod = {EXECUTABLE: "+x", REGULAR: "-x"}.get(mode)
            self.run("update_index", "--stdin", add=True, replace=True, z=True, chmod=chmod, stdin=paths)

    def connect(self, remote: str, *patterns: str) -> dict[str, str]:
        """Asks a remote for its refs, and returns their commits. Later commands keep the environment that it used.

        That is the login shell's, since a tray that started at login knows no proxy and no ssh agent.
        """
        environment = programs.login_environment()
        ssh = environment.get("GIT_SSH_COMMAND") or self.setting("core.sshCommand")
        ssh = ssh or shlex.quote(Path(environment.get("GIT_SSH") or "ssh").as_posix())
        own = {name: value for name, value in environment.items() if os.environ.get(name) != value}
        self._environment = own | self._environment | {"GIT_SSH_COMMAND": without_prompts(ssh), "LC_ALL": "C"}
        listed = self.run("ls_remote", "--", remote, *patterns, time_limit=ANSWER_LIMIT)
        return {ref: commit_id for commit_id, ref in map(str.split, listed.splitlines())}

    def fetch(self, remote: str, branches: str) -> None:
        """Brings what is known of these branches up to date, and nothing else."""
        refspec = f"+refs/heads/{branches}:refs/remotes/{remote}/{branches}"
        self.run("fetch", "--refmap=", "--", remote, refspec, prune=True, no_tags=True, recurse_submodules="no")

    def push(self, remote: str, *refspecs: str, **options: Any) -> None:
        """Pushes exactly these refs, whatever the settings would add to them."""
        self.run("push", "--", remote, *refspecs, no_follow_tags=True, recurse_submodules="no", **options)


class SilentRemotes:
    """The hosts that have not answered during one action. Each is waited for only once."""

    def __init__(self) -> None:
        self._hosts: set[str] = set()

    def connect(self, git: GitWriter, remote: str, addresses: Sequence[str], *patterns: str) -> dict[str, str]:
        host = repository_named(addresses[0]).partition("/")[0] or addresses[0]
        if host not in self._hosts:
            with contextlib.suppress(TimedOut):
                return git.connect(remote, *patterns)
        self._hosts.add(host)
        raise Unreadable(msg("{host} did not answer", host=host))

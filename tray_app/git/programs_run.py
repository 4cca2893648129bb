"""Names the programs that git would run for an action, so that its plan can list them.

An agent can write a repository's settings and hooks, and what they name would run outside DSH's sandbox.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from tray_app.git.reader import GitReader
from tray_app.model.secrets import mask
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical, entries, read_bytes, within

_PUSH_HOOKS = ("pre-push", "reference-transaction")  # No other hook is left switched on.
_FOR_FILES = r"hook\..+\.command|lfs\.(customtransfer|extension)\..+|filter\.({filters})\.(clean|smudge|process)"
_FOR_REMOTES = (
    r"core\.(sshcommand|gitproxy|askpass|alternaterefscommand)|credential\.(.+\.)?helper"
    r"|remote\..+\.(receivepack|uploadpack|vcs)|gpg\.(.+\.)?(program|defaultkeycommand)"
)


class Program(Struct, frozen=True):
    name: str
    fingerprint: str = ""  # It changes with the program. One that the user's own settings name has none.


def _program(name: str, command: str, files: Iterable[Path]) -> Program:
    contents = [read_bytes(file) or b"" for file in files if os.path.isfile(file)]
    return Program(mask(name), hashlib.sha256(b"\0".join([os.fsencode(command), *contents])).hexdigest())


def filters_of(git: GitReader, paths: Iterable[str]) -> dict[str, str]:
    """Returns the name of the filter, such as `lfs`, for each of these files that has one."""
    words = git.output("check_attr", "filter", lines=paths, stdin=True, z=True).split("\0")
    named = zip(words[0:-1:3], words[2::3], strict=True)
    return {path: name for path, name in named if name not in ("unspecified", "unset", "set")}


def _hooks(git: GitReader, addresses: Iterable[str]) -> Iterator[Program]:
    for name in _PUSH_HOOKS:
        hook = git.hooks_folder / name
        if os.access(hook, os.X_OK):  # A hook manager's stub runs the script of that name in the folder above.
            yield _program(str(hook), name, [hook, hook.parent.parent / name])
    for address in addresses:
        remote = git.folder / address.removeprefix("file://")
        if remote.is_dir() and within(canonical(remote), canonical(git.folder)):  # Its hooks are the agent's too.
            hooks = (Path(entry.path) for name in ("hooks", ".git/hooks") for entry in entries(remote / name))
            yield _program(str(remote), address, [remote / "config", remote / ".git/config", *sorted(hooks)])


def programs_for(git: GitReader, filters: Iterable[str] = (), remote: str = "", pushes: bool = False) -> list[Program]:
    """Returns what may run for files with these filters, and for a fetch from this remote or a push to it."""
    names = sorted(set(filters))
    keys = _FOR_FILES.format(filters="|".join(map(re.escape, names))) + (f"|{_FOR_REMOTES}" if remote else "")
    programs = [Program(f"filter {name}") for name in names]
    for key, command in git.repository_settings(keys):
        scripts = (git.folder / word.strip("!'\"") for word in command.split()[:8])
        own_scripts = (script for script in scripts if within(str(script), str(git.folder)))
        programs.append(_program(f"{key} = {command}", f"{key} {command}", own_scripts))
    return [*programs, *_hooks(git, git.remotes[remote])] if pushes else programs


def program_lines(programs: Iterable[Program]) -> list[Message]:
    names = tuple(program.name for program in programs)
    return [msg("Git runs these programs: {names}", names=names)] if names else []

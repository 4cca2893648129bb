"""Tells a DSH host from other processes by its command line. Names prove nothing: many are `MainThread`."""

import itertools
import json
import os
import re
from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct

from tray_app.dsh.desktop_app import app_with_launcher
from tray_app.model.problems import Unreadable
from tray_app.system.files import read_json

_WHEEL = re.compile(r"deepseek-harness-sdk-runtime-(linux|macos|win)-(x64|arm64)")
_NODE = re.compile(r"node(js)?\d*|deepseek harness( helper.*)?|dsh desktop( helper.*)?")
_CLI_ENTRY = re.compile(r"@deepseek-ai/dsh/lib/bin\.js$|dsh-desktop-host/lib/(?!index\.js)[\w-]+\.js$")
_BUILT_ENTRY = "apps/cli/lib/bin.js"
_SOURCE_ENTRY = "apps/cli/src/bin.ts"
_DESKTOP_ENTRY = "dsh-desktop-host/lib/index.js"
_NODE_OPTIONS_WITH_VALUE = ("-r", "--require", "--import", "--loader", "--env-file", "-C", "--conditions")
_KEPT_OPTIONS = ("--port", "--host", "--trusted-host")
_SHORT_COMMANDS = ("--version", "-V", "--help", "-h")
_HEAP_LIMIT = re.compile(r"\d{5,}")  # all that a workflow's worker is given; on Windows its marker cannot be read
SAFE_PREFIX = "closeout-safe-"  # of the profile on which DSH runs in safe mode
DESKTOP_PROFILE = "desktop"
DESKTOP_APPS = ("deepseek harness", "dsh desktop", "dsh tauri")


class LaunchKind(StrEnum):
    TERMINAL = "terminal"  # started from a command line
    DESKTOP = "desktop"  # the official desktop app's host
    APP = "app"  # run by some other app, which decides when it ends


class Launch(Struct, frozen=True):
    """How a host was started, as far as its command line shows."""

    kind: LaunchKind
    profile: str | None = None
    command: tuple[str, ...] = ()  # starts the same DSH again; empty where only its app can
    patches: tuple[str, ...] = ()
    profile_dir: str | None = None
    flags: tuple[str, ...] = ()  # only options that say where it serves; other words may be a prompt or a key


def image_name(path: str) -> str:
    """Returns a program's name in lower case, without its folder and without `.exe`."""
    return re.split(r"[\\/]", path)[-1].lower().removesuffix(".exe")


def is_runtime(name: str) -> bool:
    """Whether a process of this name could be a host. Linux cuts names at 15 characters."""
    name = image_name(name)
    return bool(_NODE.fullmatch(name)) or name == "mainthread" or name.startswith("deepseek-harnes")


def _values(arguments: Sequence[str], option: str) -> list[str]:
    """Returns every value of an option, whether it is written `--name value` or `--name=value`."""
    separate = [value for name, value in itertools.pairwise(arguments) if name == option]
    return separate + [word.partition("=")[2] for word in arguments if word.startswith(f"{option}=")]


def _kept_flags(arguments: Sequence[str]) -> tuple[str, ...]:
    flags = []
    for option in _KEPT_OPTIONS:
        for value in _values(arguments, option):
            flags += [option, value]
    if "--no-open" in arguments:
        flags.append("--no-open")
    return tuple(flags)


def _profile_name(arguments: Sequence[str]) -> str | None:
    """The profile is named by `--profile`, or else by the first word, as in `dsh web`."""
    named = _values(arguments, "--profile")
    if named:
        return named[0]
    return None if arguments[0].startswith("-") else arguments[0]


def _from_arguments(kind: LaunchKind, command: Sequence[str], arguments: Sequence[str]) -> Launch | None:
    """Reads DSH's own arguments. Returns None for a short command or a script runner, which are no hosts."""
    if not arguments:
        return None
    if arguments[0] in ("plugin", "--") or arguments[0].endswith((".js", ".mjs", ".cjs")):
        return None
    if len(arguments) == 1 and _HEAP_LIMIT.fullmatch(arguments[0]):
        return None
    if any(word in _SHORT_COMMANDS or word.startswith("--dump-") for word in arguments):
        return None
    return Launch(
        kind=kind,
        profile=_profile_name(arguments),
        command=tuple(command),
        patches=tuple(_values(arguments, "--patch")),
        flags=_kept_flags(arguments),
    )


def is_dshs_own(program: str) -> bool:
    """Whether a script or an executable lies in one of DSH's packages. Many projects have a `bin.js`."""
    path = Path(os.path.realpath(program))
    if app_with_launcher(path):
        return True
    try:
        if _WHEEL.fullmatch(image_name(path.name)):
            return any(path.parent.parent.parent.glob("deepseek_harness_runtime_bin-*.dist-info"))
        manifest = read_json(path.parent.parent / "package.json", dict[str, object]) or {}
    except (Unreadable, OSError):
        return False
    return manifest.get("name") in ("@deepseek-ai/dsh", "@deepseek-ai/dsh-desktop-host")


def _source_command(node: str, script: str) -> list[str]:
    """Returns a command that starts DSH from a source checkout, in any working directory.

    `pnpm dsh` only works in the checkout, where tsx and its configuration are found.
    """
    checkout = Path(script).parents[3]
    configure = f"process.env.TSX_TSCONFIG_PATH={json.dumps(str(checkout / 'tsconfig.json'))}"
    loader = checkout / "node_modules" / "tsx" / "dist" / "esm" / "index.mjs"
    return [node, "--import", f"data:text/javascript,{quote(configure)}", "--import", loader.as_uri(), script]


def recognise(argv: Sequence[str], absolute: Callable[[str], str]) -> Launch | None:
    """Returns how a host was launched, or None if this command line is not a host's.

    `absolute` resolves a path against the process's own working directory.
    """
    if not argv:
        return None
    name = image_name(argv[0])
    if _WHEEL.fullmatch(name):
        return _from_arguments(LaunchKind.TERMINAL, [absolute(argv[0])], argv[1:])
    if not _NODE.fullmatch(name):
        return None
    first = _script_position(argv)
    if any(word in ("-e", "-p", "--eval", "--print", "-c", "--check") for word in argv[1:first]):
        return None
    # A community desktop app, known by this option, puts its own script before DSH's.
    script_count = 2 if "--expose-internals" in argv[:first] else 1
    for position in range(first, min(len(argv), first + script_count)):
        script = argv[position]
        if image_name(script) in ("dsh", "bin.js"):
            script = os.path.realpath(absolute(script))
        rest = argv[position + 1 :]
        path = script.replace("\\", "/")
        if path.endswith(_DESKTOP_ENTRY):
            return Launch(LaunchKind.DESKTOP, "desktop", profile_dir=rest[1] if len(rest) > 1 else None)
        if path.endswith(_SOURCE_ENTRY) and is_dshs_own(absolute(script)):
            return _from_arguments(LaunchKind.TERMINAL, _source_command(argv[0], absolute(script)), rest)
        if _CLI_ENTRY.search(path) or (path.endswith(_BUILT_ENTRY) and is_dshs_own(script)):
            runnable = [argv[0], absolute(script)] if name.startswith("node") else []  # Electron would open its window
            return _from_arguments(LaunchKind.APP if position > first else LaunchKind.TERMINAL, runnable, rest)
    return None


def is_runner(argv: Sequence[str]) -> bool:
    """Whether this could be the process through which a host runs a command. Its arguments are `-- COMMAND`."""
    return bool(argv) and is_runtime(argv[0]) and "--" in argv[1 : _script_position(argv) + 2]


def _script_position(argv: Sequence[str]) -> int:
    """Returns the index after Node's own options. The wheel is one program with no script, so there it is 0."""
    if not _NODE.fullmatch(image_name(argv[0])):
        return 0
    position = 1
    while position < len(argv) and argv[position].startswith("-"):
        position += 2 if argv[position] in _NODE_OPTIONS_WITH_VALUE else 1
    return position


def with_node_options(command: tuple[str, ...], argv: Sequence[str]) -> tuple[str, ...]:
    """A host's command, with the options that its Node was given, such as a larger heap."""
    if len(command) != 2:  # The wheel takes none, and the command for a checkout brings its own.
        return command
    return (command[0], *argv[1 : _script_position(argv)], command[1])


def other_arguments(argv: Sequence[str]) -> list[str]:
    """Returns a host's arguments apart from its profile and patches. They may hold a key, so never store them."""
    words = list(argv[_script_position(argv) + 1 :])
    if not _values(words, "--profile"):  # Then the first word names it, as in `dsh web`.
        words = words[1:]
    others = []
    remaining = iter(words)
    for word in remaining:
        if word in ("--profile", "--patch"):
            next(remaining, None)
        elif not word.startswith(("--profile=", "--patch=")):
            others.append(word)
    return others

"""The effects of one tool call, from its name and arguments. The log's reader and the recorder both go by them."""

import functools
import importlib
import re
import sys
import zlib
from typing import Any

from msgspec.structs import replace

from tray_app.dsh.tools.effects import Effects, absolute, paths_named_in, without_secret
from tray_app.dsh.tools.programs import Shell

FILE_TOOLS = ("write", "edit", "str_replace_editor")
SHELLS = ("bash", "pwsh", "terminal_send")
_OPAQUE = re.compile(r"run_code|subagent_(codex|claude\w*)|mcp_.*")  # they write without leaving a call in any log
MAX_COMMAND = 100_000


def may_write(tool: str) -> bool:
    return tool in FILE_TOOLS or tool in SHELLS or bool(_OPAQUE.fullmatch(tool))


def _run_script(shell: Shell, script: str, is_powershell: bool) -> None:
    from tree_sitter import Parser

    grammar = importlib.import_module(f"tray_app.dsh.tools.{'powershell' if is_powershell else 'bash'}")
    root = Parser(grammar.LANGUAGE).parse(script.encode(errors="replace")).root_node
    if root.has_error:
        shell.may_write_anything([script])
    grammar.walk(root, shell)
    if root.has_error:
        shell.may_write_anything()


@functools.lru_cache(maxsize=64)
def effects_of(command: str, directory: str, is_powershell: bool = False) -> Effects:
    """The answer is shared, and must not be changed."""
    shell = Shell(directory, _run_script)
    try:
        _run_script(shell, command[:MAX_COMMAND], is_powershell)
        is_whole = len(command) <= MAX_COMMAND
    except RecursionError:
        is_whole = False
    found = shell.effects
    return replace(
        found,
        places=list(dict.fromkeys(found.places + [without_secret(directory)] * (not is_whole))),
        targets=list(dict.fromkeys(found.targets)),
        is_lost=found.is_lost or not is_whole,  # The part that was not read may work anywhere.
        detaches=bool(shell.running),
        final_directory=without_secret(shell.directory),
    )


def file_effects(path: str) -> Effects:
    harmless = without_secret(path)
    return Effects(written=[path]) if harmless == path else Effects(places=[harmless])


def effects_of_call(tool: str, arguments: dict[str, Any], base: str, shell_directory: str | None = None) -> Effects:
    """`shell_directory` is where a persistent shell was left. Any other tool can write anything."""
    if tool in FILE_TOOLS:
        path = arguments.get("file_path") or arguments.get("path")
        writes = isinstance(path, str) and "\0" not in path and arguments.get("command") != "view"
        return file_effects(absolute(str(path), base)) if writes else Effects()
    if tool not in SHELLS:
        texts = [value for value in arguments.values() if isinstance(value, str) and "\0" not in value]
        named = [path for text in texts for path in paths_named_in(text[:MAX_COMMAND], base)]
        return Effects(places=[base, *named], is_lost=any(len(text) > MAX_COMMAND for text in texts))
    command = str(arguments.get("command") or arguments.get("text") or "")
    workdir = arguments.get("workdir")
    is_powershell = tool == "pwsh" or (tool == "terminal_send" and sys.platform == "win32")
    start = absolute(workdir.replace("\0", ""), base) if isinstance(workdir, str) else base
    effects = effects_of(command, start, is_powershell)
    if "description" in arguments or not shell_directory:  # only the one-shot shell asks for one
        return effects
    carried = effects_of(command, shell_directory, is_powershell)  # unless the shell was started anew meanwhile
    return replace(carried, places=list(dict.fromkeys(carried.places + effects.places)))


def runs_on(tool: str, arguments: dict[str, Any], effects: Effects) -> bool:
    """Whether it may still be at work after its result."""
    return bool(arguments.get("run_in_background")) or effects.detaches or tool == "terminal_send"


def call_number(call_id: str) -> int:
    return zlib.crc32(call_id.encode(errors="replace")) >> 1

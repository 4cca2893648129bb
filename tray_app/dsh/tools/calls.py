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
# DSH's own tools that write no file themselves. Any other tool may, so the companion has the same list.
ONLY_READS = re.compile(
    r"read|read_image|glob|grep|skill|present|web_(fetch|search)|ask_user_question|todo_write|exit_plan_mode"
    r"|(create|get|update)_goal|job_(list|output|kill)|(schedule|team_task)_(create|get|list|update|delete)|"
    r"cordis_inspect(_list|_query|_self)?|session_(event_)?(read|search|trace)"
    r"|(list|interrupt|wait)_agents?|list_subagent_models|(list|read)_mcp_resource(s|_templates)?|"
    r"send_message|spawn_teammate"
    r"|subagent|subagent_fork|ralph|workflow|working_directory|terminal_(list|read|close|signal)"
)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *([^\0\r\n]+)", re.MULTILINE)
MAX_COMMAND = 100_000


def may_write(tool: str) -> bool:
    return not ONLY_READS.fullmatch(tool)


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
    """Returns the effects of a shell command. The result is cached and shared, so it must not be changed."""
    shell = Shell(directory, _run_script)
    try:
        _run_script(shell, command[:MAX_COMMAND], is_powershell)
        is_whole = len(command) <= MAX_COMMAND
    except RecursionError:
        is_whole = False
    effects = shell.effects
    places = list(effects.places)
    if not is_whole:
        places.append(without_secret(directory))
    return replace(
        effects,
        places=list(dict.fromkeys(places)),
        targets=list(dict.fromkeys(effects.targets)),
        is_lost=effects.is_lost or not is_whole,  # The part that was not read may work anywhere.
        detaches=bool(shell.running),
        final_directory=without_secret(shell.directory),
    )


def file_effects(path: str) -> Effects:
    """Returns the effects of writing one file. If its path holds a secret, only a folder above it is named."""
    harmless = without_secret(path)
    return Effects(written=[path]) if harmless == path else Effects(places=[harmless])


def _file_tool_effects(arguments: dict[str, Any], base: str) -> Effects:
    path = arguments.get("file_path") or arguments.get("path")
    if not isinstance(path, str) or "\0" in path or arguments.get("command") == "view":
        return Effects()
    return file_effects(absolute(path, base))


def _patch_effects(arguments: dict[str, Any], base: str) -> Effects:
    """`apply_patch` names each file that it changes in a line of the patch."""
    patch = "\n".join(value for value in arguments.values() if isinstance(value, str))
    effects = Effects()
    for path in _PATCHED_FILE.findall(patch):
        of_file = file_effects(absolute(path.strip(), base))
        effects.written += of_file.written
        effects.places += of_file.places
    return effects if effects.can_write else _opaque_tool_effects(arguments, base)


def _opaque_tool_effects(arguments: dict[str, Any], base: str) -> Effects:
    """Such a tool may write anything in its working directory, and in any path that its arguments name."""
    texts = [value for value in arguments.values() if isinstance(value, str) and "\0" not in value]
    places = [base]
    for text in texts:
        places += paths_named_in(text[:MAX_COMMAND], base)
    return Effects(places=places, is_lost=any(len(text) > MAX_COMMAND for text in texts))


def effects_of_call(tool: str, arguments: dict[str, Any], base: str, shell_directory: str | None = None) -> Effects:
    """Returns where a tool call may write. `shell_directory` is where the persistent shell was left."""
    if tool in FILE_TOOLS:
        return _file_tool_effects(arguments, base)
    if tool == "apply_patch":
        return _patch_effects(arguments, base)
    if tool not in SHELLS:
        return _opaque_tool_effects(arguments, base)
    command = str(arguments.get("command") or arguments.get("text") or "")
    workdir = arguments.get("workdir")
    is_powershell = tool == "pwsh" or (tool == "terminal_send" and sys.platform == "win32")
    start = absolute(workdir.replace("\0", ""), base) if isinstance(workdir, str) else base
    effects = effects_of(command, start, is_powershell)
    if "description" in arguments or not shell_directory:  # Only the one-shot shell asks for a description.
        return effects
    # The persistent shell is where it was left, unless it was restarted meanwhile. So both places count.
    continued = effects_of(command, shell_directory, is_powershell)
    return replace(continued, places=list(dict.fromkeys(continued.places + effects.places)))


def outlives_result(tool: str, arguments: dict[str, Any], effects: Effects) -> bool:
    """Whether the call may still be running after its result has arrived."""
    return bool(arguments.get("run_in_background")) or effects.detaches or tool == "terminal_send"


def call_number(call_id: str) -> int:
    """Returns a 31-bit number that stands for a call's id."""
    return zlib.crc32(call_id.encode(errors="replace")) >> 1

"""Walks the syntax tree of a PowerShell script, and tells a `Shell` what each command does."""

import os
import re

import tree_sitter_powershell
from tree_sitter import Language, Node

from tray_app.dsh.tools.programs import UNKNOWN, Shell, bounded

LANGUAGE = Language(tree_sitter_powershell.language())
_VARIABLE = re.compile(r"\$\{?(?:env:)?(\w+)\}?|\$\(", re.IGNORECASE)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _variable_name(match: re.Match[str] | None) -> str:
    """Returns the name in upper case, since PowerShell ignores case. It is empty for anything but a variable."""
    if match and match[1]:
        return match[1].upper()
    return ""


def _expand_word(node: Node, shell: Shell) -> str:
    """Returns the text that a word expands to. A part that only running it would tell becomes UNKNOWN."""
    text = _text(node).strip()
    if re.fullmatch(r"'[^']*'|@'.*'@", text, re.DOTALL):
        return text.strip("@")[1:-1]
    walk(node, shell)
    if not re.fullmatch(r'"[^"]*"|@".*"@|[^\s()]+', text, re.DOTALL):
        return UNKNOWN
    if text.lower() != "$null":
        text = _VARIABLE.sub(lambda match: shell.variable(_variable_name(match)), text)
    return bounded(text.strip('@"').replace("\\", os.sep))


def walk(node: Node, shell: Shell) -> None:
    match node.type:
        case "command":
            elements = [part for group in node.children_by_field_name("command_elements") for part in group.children]
            parts = [part for part in elements if part.type not in ("command_argument_sep", "redirection")]
            shell.run([_expand_word(part, shell) for part in (*node.children_by_field_name("command_name"), *parts)])
            for part in elements:
                if part.type == "redirection":
                    walk(part, shell)
        case "redirected_file_name":
            shell.writes(_expand_word(node.children[-1], shell))
        case "assignment_expression":
            name = _variable_name(_VARIABLE.fullmatch(_text(node.children[0]).strip()))
            shell.variables[name] = _expand_word(node.children[-1], shell)
        case "invokation_expression":  # A .NET method can do anything.
            shell.may_write_anything([_text(node)])
        case "&" if node.parent and node.parent.type != "command_invokation_operator":
            shell.running += 1
        case _:
            for child in node.children:
                walk(child, shell)

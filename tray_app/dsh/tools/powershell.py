"""Walks a PowerShell script."""

import os
import re

import tree_sitter_powershell
from tree_sitter import Language, Node

from tray_app.dsh.tools.programs import UNKNOWN, Shell, bounded

LANGUAGE = Language(tree_sitter_powershell.language())
_VARIABLE = re.compile(r"\$\{?(?:env:)?(\w+)\}?|\$\(", re.IGNORECASE)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _word(node: Node, shell: Shell) -> str:
    text = _text(node).strip()
    if re.fullmatch(r"'[^']*'|@'.*'@", text, re.DOTALL):
        return text.strip("@")[1:-1]
    walk(node, shell)
    if not re.fullmatch(r'"[^"]*"|@".*"@|[^\s()]+', text, re.DOTALL):
        return UNKNOWN
    text = text if text.lower() == "$null" else _VARIABLE.sub(lambda m: shell.variable((m[1] or "").upper()), text)
    return bounded(text.strip('@"').replace("\\", os.sep))


def walk(node: Node, shell: Shell) -> None:
    match node.type:
        case "command":
            elements = [part for group in node.children_by_field_name("command_elements") for part in group.children]
            parts = [part for part in elements if part.type not in ("command_argument_sep", "redirection")]
            shell.run([_word(part, shell) for part in (*node.children_by_field_name("command_name"), *parts)])
            for redirection in (part for part in elements if part.type == "redirection"):
                walk(redirection, shell)
        case "redirected_file_name":
            shell.writes(_word(node.children[-1], shell))
        case "assignment_expression":
            name = _VARIABLE.fullmatch(_text(node.children[0]).strip())
            shell.variables[(name[1] or "").upper() if name else ""] = _word(node.children[-1], shell)
        case "invokation_expression":  # a .NET method can do anything
            shell.may_write_anything([_text(node)])
        case "&" if node.parent and node.parent.type != "command_invokation_operator":
            shell.running += 1
        case _:
            for child in node.children:
                walk(child, shell)

"""Walks a Bash script."""

import os
import re
import tempfile
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node

from tray_app.dsh.tools.programs import UNKNOWN, Shell, bounded

LANGUAGE = Language(tree_sitter_bash.language())
_MAX_ROUNDS = 12  # of a loop, after which its variable counts as unknown
_IS_HERE = re.compile(r"\$\(\s*(pwd|git rev-parse --show-toplevel)\s*\)")


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _word(node: Node, shell: Shell) -> str:
    match node.type:
        case "word" | "number":
            return re.sub(r"\\(.)", r"\1", _text(node))
        case "string_content":
            return re.sub(r'\\([$`"\\])', r"\1", _text(node))
        case "raw_string":
            return _text(node)[1:-1]
        case "simple_expansion" | "expansion":
            space, _, name = _text(node).partition("$")
            return space + ("%" if name == "!" else shell.variable(name.strip("{}")))
        case "string" | "concatenation" | "command_name":
            return _joined(node, shell)
        case "command_substitution" if _IS_HERE.fullmatch(_text(node)):
            return shell.directory
        case "command_substitution" if _text(node).startswith("$(mktemp"):
            return os.path.join(tempfile.gettempdir(), "tmp")
    with shell.subshell():
        walk(node, shell)
    return UNKNOWN


def _joined(node: Node, shell: Shell) -> str:
    """With what lies between its parts, such as the line ends in a string."""
    source = node.text or b""
    pieces = []
    at = 0
    for child in node.children:
        pieces.append(source[at : child.start_byte - node.start_byte].decode(errors="replace"))
        pieces.append(_word(child, shell) if child.is_named else _text(child).strip('"'))
        at = child.end_byte - node.start_byte
    return "".join(pieces)


def _fed(node: Node, shell: Shell) -> str:
    """The text of the here-documents and here-strings that belong to a command."""
    texts = []
    for redirect in node.children:
        if redirect.type == "herestring_redirect":
            texts.append(_word(redirect.named_children[-1], shell))
        elif redirect.type == "heredoc_redirect":
            texts += (_text(part) for part in redirect.children if part.type == "heredoc_body")
    return re.sub(r"\$\{?(\w+)\}?", lambda match: shell.variables.get(match[1], match[0]), "\n".join(texts))


def _redirect(node: Node, shell: Shell) -> None:
    operator = next((child.type for child in node.children if not child.is_named), "")
    for target in node.children_by_field_name("destination"):
        word = _word(target, shell)
        if ">" in operator and not (operator.endswith("&") and re.fullmatch(r"\d+|-", word)):
            shell.writes(word)


def _loop(node: Node, shell: Shell) -> None:
    values = [_word(value, shell) for value in node.children_by_field_name("value")]
    is_nested = any(above.type == "for_statement" for above in _ancestors(node))  # or the rounds would multiply
    is_unrolled = 0 < len(values) <= (1 if is_nested else _MAX_ROUNDS)
    start = shell.directory
    places_before = len(shell.effects.places)
    for value in values if is_unrolled else [UNKNOWN]:
        shell.variables[_text(node.child_by_field_name("variable"))] = value
        shell.directory = start
        for body in node.children_by_field_name("body"):
            walk(body, shell)
    if not is_unrolled and len(shell.effects.places) > places_before:  # It may have written to any of the values.
        shell.may_write_anything(values)


def _ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def walk(node: Node, shell: Shell, fed: str = "") -> None:
    match node.type:
        case "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            with shell.subshell():
                for child in (child for child in node.named_children if child not in parts):
                    walk(child, shell)
            shell.run([_word(part, shell) for part in parts], fed or _fed(node, shell))
        case "variable_assignment":
            value = node.child_by_field_name("value")
            shell.variables[_text(node.child_by_field_name("name"))] = bounded(_word(value, shell)) if value else ""
        case "file_redirect":
            _redirect(node, shell)
        case "for_statement":
            _loop(node, shell)
        case "subshell":
            with shell.subshell():
                for child in node.children:
                    walk(child, shell)
        case "&" if node.parent and node.parent.type != "binary_expression":
            shell.running += 1
        case _:
            fed = _fed(node, shell) if node.type == "redirected_statement" else fed
            for child in node.children:
                walk(child, shell, fed)

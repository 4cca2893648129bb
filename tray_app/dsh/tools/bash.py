"""Walks the syntax tree of a Bash script, and tells a `Shell` what each command does."""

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


def _expand_word(node: Node, shell: Shell) -> str:
    """Returns the text that a word expands to. A part that only running it would tell becomes UNKNOWN."""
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
            return _expand_parts(node, shell)
        case "command_substitution" if _IS_HERE.fullmatch(_text(node)):
            return shell.directory
        case "command_substitution" if _text(node).startswith("$(mktemp"):
            return os.path.join(tempfile.gettempdir(), "tmp")
    with shell.subshell():
        walk(node, shell)
    return UNKNOWN


def _expand_parts(node: Node, shell: Shell) -> str:
    """Expands a node's parts and joins them, keeping the text between them, such as the line ends in a string."""
    source = node.text or b""
    pieces = []
    position = 0
    for child in node.children:
        pieces.append(source[position : child.start_byte - node.start_byte].decode(errors="replace"))
        pieces.append(_expand_word(child, shell) if child.is_named else _text(child).strip('"'))
        position = child.end_byte - node.start_byte
    return "".join(pieces)


def _stdin_text(node: Node, shell: Shell) -> str:
    """The text of the here-documents and here-strings that belong to a command."""
    texts = []
    for redirect in node.children:
        if redirect.type == "herestring_redirect":
            texts.append(_expand_word(redirect.named_children[-1], shell))
        elif redirect.type == "heredoc_redirect":
            texts += (_text(part) for part in redirect.children if part.type == "heredoc_body")
    return re.sub(r"\$\{?(\w+)\}?", lambda match: shell.variables.get(match[1], match[0]), "\n".join(texts))


def _walk_redirect(node: Node, shell: Shell) -> None:
    operator = next((child.type for child in node.children if not child.is_named), "")
    for target in node.children_by_field_name("destination"):
        word = _expand_word(target, shell)
        if ">" in operator and not (operator.endswith("&") and re.fullmatch(r"\d+|-", word)):
            shell.writes(word)


def _walk_loop(node: Node, shell: Shell) -> None:
    """Walks a `for` loop once for each value. A long loop is walked once, with its variable unknown.

    So is a nested loop with several values, since the rounds would multiply.
    """
    values = [_expand_word(value, shell) for value in node.children_by_field_name("value")]
    is_nested = any(ancestor.type == "for_statement" for ancestor in _ancestors(node))
    is_unrolled = 0 < len(values) <= (1 if is_nested else _MAX_ROUNDS)
    start = shell.directory
    places_before = len(shell.effects.places)
    rounds = values if is_unrolled else [UNKNOWN]
    for value in rounds:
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


def walk(node: Node, shell: Shell, stdin: str = "") -> None:
    """Applies a node and all below it to the shell. `stdin` is the text that an outer redirection feeds to it."""
    match node.type:
        case "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            with shell.subshell():
                for child in node.named_children:
                    if child not in parts:
                        walk(child, shell)
            shell.run([_expand_word(part, shell) for part in parts], stdin or _stdin_text(node, shell))
        case "variable_assignment":
            value = node.child_by_field_name("value")
            shell.variables[_text(node.child_by_field_name("name"))] = (
                bounded(_expand_word(value, shell)) if value else ""
            )
        case "file_redirect":
            _walk_redirect(node, shell)
        case "for_statement":
            _walk_loop(node, shell)
        case "subshell":
            with shell.subshell():
                for child in node.children:
                    walk(child, shell)
        case "&" if node.parent and node.parent.type != "binary_expression":
            shell.running += 1
        case _:
            if node.type == "redirected_statement":
                stdin = _stdin_text(node, shell)
            for child in node.children:
                walk(child, shell, stdin)

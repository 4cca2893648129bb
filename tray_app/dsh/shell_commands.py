"""The little that can be told from a shell command: where it runs, and what it plainly writes.

No parser can tell all that a command writes. This only narrows the places, and errs towards more.
"""

import os
import re
from collections.abc import Iterator

from msgspec import Struct

_MAX_LENGTH = 20_000
_HEREDOC = re.compile(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?(?:^\s*\2\s*$|\Z)", re.DOTALL | re.MULTILINE)
_TOKEN = re.compile(r"""\d?>&\d|[&\d]?>>?|&&|\|\||[;|&()\n]|(?:"[^"]*"|'[^']*'|\\ |[^\s;|&()<>"'])+""")
_SEPARATORS = ("&&", "||", ";", "|", "&", "(", ")", "\n")
_NOWHERE = ("/dev/null", "$null", "nul")
_CHANGES_DIRECTORY = ("cd", "pushd", "set-location", "push-location")
_READS = re.compile(
    r"ls|dir|cat|type|head|tail|wc|grep|rg|pwd|echo|printf|stat|file|which|du|df|diff|nl|cut|true|date|ps|test|\["
    r"|get-(childitem|content|location|item)|select-(string|object)|test-path|write-output"
)
_GIT_READS = ("status", "diff", "log", "show", "rev-parse", "ls-files", "blame", "grep", "describe", "shortlog")
_WRITES_EVERY_OPERAND = ("rm", "mv", "touch", "tee", "remove-item", "move-item")


class Effects(Struct):
    places: list[str] = []  # folders that it ran in, and places elsewhere that it named
    targets: list[str] = []  # files that it plainly writes or removes
    only_reads: bool = True
    detaches: bool = False
    final_directory: str = ""


def absolute(path: str, base: str) -> str:
    return os.path.normpath(os.path.join(base, os.path.expanduser(path) if path[:2] in ("~", "~/", "~\\") else path))


def _simple_commands(command: str) -> Iterator[tuple[list[str], list[str], str]]:
    """Each as its words, the files that it redirects to, and the separator after it."""
    words: list[str] = []
    redirects: list[str] = []
    redirecting = False
    for token in [*_TOKEN.findall(_HEREDOC.sub(r"\3\n", command)), "\n"]:
        if token in _SEPARATORS:
            yield words, redirects, token
            words, redirects, redirecting = [], [], False
        elif re.fullmatch(r"[&\d]?>>?", token):
            redirecting = True
        elif not re.fullmatch(r"\d?>&\d", token):
            word = re.sub(r"""["']|\\(?= )""", "", token)
            if not (redirecting and word.lower() in _NOWHERE):
                (redirects if redirecting else words).append(word)
            redirecting = False


def _only_reads(program: str, arguments: list[str]) -> bool:
    if any(word.startswith(("--output", "--pre", "--ext-diff")) for word in arguments):
        return False
    if program == "git":
        rest = arguments[2:] if arguments[:1] == ["-C"] else arguments
        return next((word for word in rest if word != "--no-pager"), "") in _GIT_READS
    return bool(_READS.fullmatch(program))


def _written_operands(program: str, arguments: list[str]) -> list[str]:
    operands = [word for word in arguments if not word.startswith("-")]
    in_place = program in ("sed", "perl") and any(re.match(r"-\w*i|--in-place", word) for word in arguments)
    return operands if program in _WRITES_EVERY_OPERAND else operands[-1:] if in_place or program == "cp" else []


def _is_literal(word: str) -> bool:
    return 0 < len(word) < 1024 and not re.search(r"[$`*?\n\0]|://", word)


def effects_of(command: str, directory: str) -> Effects:
    effects = Effects(only_reads=len(command) <= _MAX_LENGTH and not re.search(r"\$\(|`", command))
    places = [] if effects.only_reads or len(command) <= _MAX_LENGTH else [directory]
    for words, redirects, separator in _simple_commands(command[:_MAX_LENGTH]):
        program, arguments = (words[0].lower(), words[1:]) if words else ("", [])
        if program in _CHANGES_DIRECTORY and arguments and _is_literal(arguments[-1]) and arguments[-1] != "-":
            if separator not in ("&&", ";", "\n") or "(" in command:  # it may fail, or last only for a subshell
                places.append(directory)
            directory = absolute(arguments[-1], directory)
        elif redirects or (words and not _only_reads(program, arguments)):
            effects.only_reads = False
            effects.detaches |= separator == "&" or program in ("nohup", "setsid", "start-process", "start-job")
            written = [
                absolute(w, directory) for w in redirects + _written_operands(program, arguments) if _is_literal(w)
            ]
            effects.targets += written
            elsewhere = (word.partition("=")[2] if word.startswith("--") else word for word in arguments)
            # Other words could be anything, a secret included, and lie below the directory anyway.
            named = [w for w in elsewhere if _is_literal(w) and re.match(r"\.\.([\\/]|$)|~[\\/]|/[\w.-]+/|\w:[\\/]", w)]
            is_aimed = program == "git" and arguments[:1] == ["-C"] and len(arguments) > 1 and _is_literal(arguments[1])
            if is_aimed:
                places.append(absolute(arguments[1], directory))
            elif not (redirects and len(written) == len(redirects) and _only_reads(program, arguments)):
                places.append(directory)
            places += [absolute(word, directory) for word in named] + written
    effects.places = list(dict.fromkeys(places or ([] if effects.only_reads else [directory])))
    effects.detaches &= not re.search(r"\bwait\s*$", command)
    effects.final_directory = directory
    return effects

"""Translates argparse's error messages. Python ships no translations for them."""

import re

from tray_app.model.text import Message, msg, verbatim

_MESSAGES = {
    r"argument (?P<name>\S+): (?P<error>.*)": msg("argument {name}: {error}"),
    r"unrecognized arguments: (?P<words>.*)": msg("unrecognized arguments: {words}"),
    r"the following arguments are required: (?P<names>.*)": msg("the following arguments are required: {names}"),
    r"invalid choice: (?P<word>.*) \(choose from (?P<words>.*)\)": msg("invalid choice: {word} (choose from {words})"),
    r"expected (one|at least one) argument": msg("a value is missing"),
    r"not allowed with argument (?P<name>.*)": msg("not allowed together with {name}"),
    r"ignored explicit argument (?P<word>.*)": msg("it takes no value, but was given {word}"),
    r"invalid \S+ value: (?P<word>.*)": msg("invalid value: {word}"),
}


def translated(error: str) -> Message:
    for pattern, message in _MESSAGES.items():
        match = re.fullmatch(pattern, error, re.DOTALL)
        if match:
            values = {name: translated(text) if name == "error" else text for name, text in match.groupdict().items()}
            return message.filled(**values)
    return verbatim(error)

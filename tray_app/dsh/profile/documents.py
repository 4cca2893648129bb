"""JSON and YAML, accepted and refused as DSH's parsers do."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import yaml

from tray_app.dsh.profile.faults import Rejected
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system.files import read_bytes

MAX_SIZE = 8 << 20
MAX_DEPTH = 100
MAX_VALUES = 100_000
_CORE = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_CORE + name for name in ("str", "seq", "map", "null", "bool", "int", "float", "js"))}
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False, "0": 0}
# libyaml refuses a tab before a comment or on a blank line. DSH's parser accepts it, so such indents are removed.
_BLANK_INDENT = re.compile(r"^[ \t]+(?=#|\r?$)", re.MULTILINE)


class Mapping(dict[str, Any]):
    """A YAML mapping that knows the line on which it starts."""

    line = 0


class Quoted(str):
    """A scalar that was written in quotes, and so is text whatever it looks like."""


class Script(str):
    """The text of a `!!js` expression."""

    line = 0


def read_text(path: Path) -> str | None:
    try:
        content = read_bytes(path, MAX_SIZE)
    except IsADirectoryError:
        raise Rejected(path, msg("it is a folder, not a file")) from None
    if content is not None and content[:2] in (b"\xff\xfe", b"\xfe\xff"):
        raise Rejected(path, msg("it is saved as UTF-16, and DSH reads only UTF-8"))
    return None if content is None else content.decode(errors="replace")


def read_object(path: Path) -> dict[str, Any] | None:
    """Reads a file that must hold one object in strict JSON. Returns None if it is missing. Raises Rejected."""

    def not_a_number(_: str) -> NoReturn:
        raise Rejected(path, msg("it is not strict JSON"))

    text = read_text(path)
    if text is None:
        return None
    if text.startswith("\ufeff"):
        raise Rejected(path, msg("it starts with a byte order mark, which DSH's JSON parser refuses"), 1)
    try:
        value = json.loads(text, parse_constant=not_a_number)
    except json.JSONDecodeError as error:
        raise Rejected(path, msg("it is not strict JSON"), error.lineno) from None
    except (RecursionError, ValueError):
        raise Unreadable(msg("{path} is nested too deeply", path=path)) from None
    if not isinstance(value, dict):
        raise Rejected(path, msg("it does not hold a JSON object"), 1)
    return value


def line_of(path: Path, word: str) -> int | None:
    """Returns the number of the last line that has `word` as a JSON string."""
    text = read_text(path) or ""
    position = text.rfind(json.dumps(word, ensure_ascii=False))
    return text.count("\n", 0, position) + 1 if position >= 0 else None


def dig(value: Any, *keys: str) -> Any:
    """Follows keys into nested mappings. Returns None if one of them is missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def names_in(value: Any) -> list[str]:
    """Returns the keys of a mapping, and none for any other value."""
    return list(value) if isinstance(value, dict) else []


class _Anchor(NamedTuple):
    """An anchored YAML value, with how much it counts against the limits wherever an alias repeats it."""

    value: Any
    values: int
    characters: int
    height: int


class _Builder:
    """Builds values from the parser's events, which keeps line numbers.

    The limits count an alias as all that it stands for, since whoever compares or prints the result pays for that.
    """

    def __init__(self, path: Path, events: Iterator[Any], strict_tags: bool) -> None:
        self.path = path
        self.events = events
        self.strict_tags = strict_tags
        self.anchors: dict[str, _Anchor] = {}
        self.values = 0
        self.characters = 0
        self.deepest = 0

    def count(self, values: int, characters: int, depth: int) -> None:
        """Adds to the totals, and raises Unreadable if they pass a limit."""
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise Unreadable(msg("{path} is nested too deeply", path=self.path))
        if self.values > MAX_VALUES or self.characters > MAX_SIZE:
            raise Unreadable(
                msg(
                    "{path} holds more than the limit of {count} values or {size} MB, with its aliases written out",
                    path=self.path,
                    count=MAX_VALUES,
                    size=MAX_SIZE >> 20,
                )
            )

    def value(self, event: Any, depth: int = 0) -> Any:
        """Builds the value that starts with this event, resolving an alias and remembering an anchor."""
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            anchor = self.anchors.get(str(event.anchor))
            if anchor is None:
                raise Rejected(self.path, msg("a value starts with * but names no anchor"), line)
            self.count(anchor.values, anchor.characters, depth + anchor.height)
            return anchor.value
        values_before = self.values
        characters_before = self.characters
        deepest_before = self.deepest
        self.deepest = depth
        value = self.plain_value(event, line, depth)
        if event.anchor:
            self.anchors[event.anchor] = _Anchor(
                value,
                values=self.values - values_before,
                characters=self.characters - characters_before,
                height=self.deepest - depth,
            )
        self.deepest = max(self.deepest, deepest_before)
        return value

    def plain_value(self, event: Any, line: int, depth: int) -> Any:
        is_scalar = isinstance(event, yaml.ScalarEvent)
        if self.strict_tags and (event.tag not in _TAGS or (event.tag == _CORE + "js" and not is_scalar)):
            raise Rejected(self.path, msg("it uses a tag that DSH does not know; expressions are written !!js"), line)
        self.count(1, len(event.value) if is_scalar else 0, depth)
        if is_scalar:
            return self.scalar(event, line)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self.value(item, depth + 1) for item in self.until(yaml.SequenceEndEvent)]
        return self.mapping(line, depth + 1)

    def scalar(self, event: Any, line: int) -> Any:
        if event.tag == _CORE + "js":
            script = Script(event.value)
            script.line = line
            return script
        if event.style or event.tag == _CORE + "str":
            return Quoted(event.value)
        return _CONSTANTS.get(event.value.lower(), event.value)

    def mapping(self, line: int, depth: int) -> Mapping:
        mapping = Mapping()
        mapping.line = line
        for event in self.until(yaml.MappingEndEvent):
            key = self.value(event, depth)
            key = f"complex key {len(mapping)}" if isinstance(key, list | dict) else str(key)
            if key in mapping:
                raise Rejected(self.path, msg("the same key is given twice"), event.start_mark.line + 1)
            mapping[key] = self.value(next(self.events), depth)
        return mapping

    def until(self, end: type) -> Iterator[Any]:
        """Yields the events before the next one of type `end`."""
        while True:
            event = next(self.events)
            if isinstance(event, end):
                return
            yield event


def parse_yaml(path: Path, text: str, strict_tags: bool = True) -> Any:
    events = yaml.parse(_BLANK_INDENT.sub("", text), yaml.CBaseLoader)
    documents: list[Any] = []
    try:
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                if documents:
                    line = event.start_mark.line + 1 if event.start_mark else None
                    raise Rejected(path, msg("it holds more than one YAML document"), line)
                documents.append(_Builder(path, events, strict_tags).value(next(events)))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else None
        if "depth" in str(getattr(error, "problem", "")):  # libyaml has a depth limit of its own.
            raise Unreadable(msg("{path} is nested too deeply", path=path)) from None
        if documents == [[]]:
            raise Rejected(path, msg("there are rows after the empty list []"), line) from None
        raise Rejected(path, msg("it is not valid YAML"), line) from None
    return documents[0] if documents else None


def parse_patch(path: Path, text: str) -> list[Mapping]:
    rows = parse_yaml(path, text)
    if rows is None:
        raise Rejected(path, msg("it is empty; a patch with no rows must hold []"), 1)
    if not isinstance(rows, list):
        raise Rejected(path, msg("it is not a list; each row starts with a dash"), getattr(rows, "line", 1))
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise Rejected(path, msg("row {number} is not a set of keys and values", number=number))
        inserted = row.get("insert")
        if inserted is not None and not (isinstance(inserted, list) and None not in inserted):
            raise Rejected(path, msg("insert must be followed by a list of rows"), row.line)
    return rows


def read_patch(path: Path) -> list[Mapping] | None:
    text = read_text(path)
    return None if text is None else parse_patch(path, text)

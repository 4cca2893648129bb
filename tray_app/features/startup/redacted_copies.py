"""Copies of the home's private files that show a start the same shape, without keys or conversations."""

from pathlib import Path

import yaml
import zstandard

from tray_app.dsh.frames import Damaged, first_frame
from tray_app.system.files import open_shared

_SHAPE_KEYS = ("version", "kind", "type")


def _blank(node: yaml.Node, seen: set[int]) -> None:
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if key.value not in _SHAPE_KEYS or not isinstance(value, yaml.ScalarNode) or len(value.value) > 12:
                _blank(value, seen)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _blank(item, seen)
    elif node.tag.endswith((":int", ":float")):
        node.value = "1" if node.tag.endswith(":int") else "1.0"
    elif not node.tag.endswith((":null", ":bool")):  # of the same length, since DSH checks that of its own secret
        node.value = "A" * len(node.value)
        node.tag = "tag:yaml.org,2002:str"


def key_store(content: bytes) -> bytes:
    try:
        root = yaml.compose(content.decode(errors="replace"), yaml.SafeLoader)
        if root is None:
            return b""
        _blank(root, set())
        text: str = yaml.serialize(root, allow_unicode=True)
        return text.encode()
    except (yaml.YAMLError, RecursionError):
        return b"version: [\n"


def log(path: Path) -> bytes:
    """Its header alone. Where more shared that frame, an empty row does."""
    is_packed = path.suffix == ".zstd"
    with open_shared(path) as file:
        try:
            header, end, rest = first_frame(file, is_packed).partition(b"\n")
        except Damaged:
            return bytes(64)
    if not header.startswith(b'{"type":"session"') and b'"createdAt"' not in header:
        header = b"{}" * bool(header)
    text = header + end + b"{}\n" * bool(rest)
    return zstandard.compress(text) if is_packed and text else text

"""Makes copies of the home's private files that keep their structure, but hold no keys or conversations."""

from pathlib import Path

import yaml
import zstandard

from tray_app.dsh.frames import Damaged, first_frame
from tray_app.system.files import open_shared

_SHAPE_KEYS = ("version", "kind", "type")


def _blank(node: yaml.Node, seen: set[int]) -> None:
    """Replaces the values in a YAML tree with dummy ones. Short values that describe the structure are kept."""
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
    elif not node.tag.endswith((":null", ":bool")):
        # The length stays the same, since DSH checks the length of its own secret.
        node.value = "A" * len(node.value)
        node.tag = "tag:yaml.org,2002:str"


def key_store(content: bytes) -> bytes:
    """Returns the key store with dummy values. If it is not valid YAML, the copy is not valid either."""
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
    """Returns a copy of a log with only its header.

    If more rows shared the header's frame, one empty row stands for them. A damaged log gives a damaged copy.
    """
    is_compressed = path.suffix == ".zstd"
    with open_shared(path) as file:
        try:
            header, newline, rest = first_frame(file, is_compressed).partition(b"\n")
        except Damaged:
            return bytes(64)
    is_real_header = header.startswith(b'{"type":"session"') or b'"createdAt"' in header
    if header and not is_real_header:
        header = b"{}"  # The first line may be part of a conversation.
    text = header + newline
    if rest:
        text += b"{}\n"
    return zstandard.compress(text) if is_compressed and text else text

"""Brings the Chinese catalogue up to date with the source, and lists what is still to translate."""

import ast

from babel.messages.catalog import Catalog
from babel.messages.pofile import read_po, write_po

from tray_app.model.assets import RESOURCES

CATALOGUE = RESOURCES / "locale" / "zh_CN" / "LC_MESSAGES" / "closeout.po"


def in_source() -> list[str | tuple[str, str]]:
    """From the syntax tree, since Babel's own extractor misses calls inside f-strings."""
    found = []
    for path in sorted((RESOURCES.parent / "tray_app").rglob("*.py")):
        calls = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call)]
        for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
            name = getattr(call.func, "id", "")
            if name in ("msg", "tr", "plural"):
                texts = tuple(map(ast.literal_eval, call.args[: 2 if name == "plural" else 1]))
                found.append(texts if name == "plural" else texts[0])
    return list(dict.fromkeys(found))


def translated() -> Catalog:
    with CATALOGUE.open("rb") as file:
        return read_po(file)


def main() -> None:
    catalogue = translated()
    known = {}
    for message in [message for message in catalogue if message.id]:
        known[message.id] = message.string
        del catalogue[message.id]
    for text in in_source():
        catalogue.add(text, known.get(text, "")).flags.clear()
        if not any(known.get(text, "")):
            print("To translate:", text)
    with CATALOGUE.open("wb") as file:
        write_po(file, catalogue, width=0)


if __name__ == "__main__":
    main()

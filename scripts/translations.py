"""Brings the Chinese catalogue up to date with the source, and lists what is still to translate."""

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po, write_po

from tray_app.assets import RESOURCES

CATALOGUE = RESOURCES / "locale" / "zh_CN" / "LC_MESSAGES" / "closeout.po"


def in_source() -> list[str | tuple[str, str]]:
    found = extract_from_dir(RESOURCES.parent / "tray_app", keywords={"msg": (1,), "tr": (1,), "plural": (1, 2)})
    return list(dict.fromkeys(message for _, _, message, *_ in found))


def translated() -> Catalog:
    with CATALOGUE.open("rb") as file:
        return read_po(file)


def main() -> None:
    catalogue, known = translated(), {}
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

"""Shows saved work as a unified diff, with nothing in it that a terminal would act on."""

import difflib
from collections.abc import Iterator

from tray_app.features import saving
from tray_app.features.saved.listing import SavedWork
from tray_app.features.saved.saved_files import MAX_TEXT, SavedFiles
from tray_app.features.store import Store, read_text
from tray_app.git.blobs import ABSENT
from tray_app.model.text import printable, tr
from tray_app.model.views import FileState

_MAX_COMPARED = 5000  # lines; difflib's time grows faster than the text


def _hunks(path: str, old: bytes | None, new: bytes | None) -> Iterator[str]:
    if old is None or new is None or b"\0" in old + new or min(old.count(b"\n"), new.count(b"\n")) > _MAX_COMPARED:
        yield tr("(Not shown: it is binary or very large.)")
        return
    old_lines, new_lines = ([line.decode(errors="replace") for line in text.splitlines()] for text in (old, new))
    hunks = list(difflib.unified_diff(old_lines, new_lines, lineterm=""))[2:]
    if saving.has_secret_name(path) or saving.adds_secret("\n".join(line[1:] for line in hunks).encode()):
        yield tr("(Not shown: it seems to hold a secret.)")
    else:
        yield from hunks


def file_diff(path: str, old: bytes | None, new: bytes | None) -> str:
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in _hunks(path, old, new))


def compare_with_folder(work: SavedWork) -> dict[str, FileState]:
    return SavedFiles(work, work.folder).states()


def changes_to(work: SavedWork, path: str) -> str:
    """Returns what bringing this file back would do to it."""
    files = SavedFiles(work, work.folder)
    return file_diff(path, read_text(work.folder / path, MAX_TEXT), files.text_of(files.blobs[path], bool(work.local)))


def saved_diff(work: SavedWork) -> str:
    """Compares a save with the commit that it builds on, or else with the save before it."""
    files = SavedFiles(work, work.folder)
    paths = work.local.note.listed if work.local else list(files.blobs)
    is_against_store = bool(work.local and not work.local.note.base)
    olds = files.bases
    if work.local and is_against_store:
        store = Store.of(work.folder)
        earlier = (save for save in store.saves([]) if save.note.at < work.local.note.at and not save.note.undoes)
        olds = store.files(next(earlier, None))
    elif work.local:
        olds = files.at_commit(work.local.note.base)
    parts = []
    for path in paths:
        old = olds.get(path, ABSENT)
        new = files.blobs.get(path, ABSENT)
        parts.append(f"--- a/{printable(path)}" if old.exists else "--- /dev/null")
        parts.append(f"+++ b/{printable(path)}" if new.exists else "+++ /dev/null")
        if old.exists and new.exists and old.mode != new.mode:
            parts.append(tr("(Its mode changes from {old} to {new}.)", old=old.mode, new=new.mode))
        parts.append(file_diff(path, files.text_of(old, is_against_store), files.text_of(new, bool(work.local))))
    return "\n".join(filter(None, parts))

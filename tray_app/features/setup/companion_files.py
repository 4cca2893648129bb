"""Installs the companion plugin for every profile, through one row in the home's patch file."""

import contextlib
from pathlib import Path

from tray_app.dsh.companion import ROW_ID, is_current, parts_folder, plugin_file, shipped
from tray_app.dsh.crashes import crashes_folder
from tray_app.dsh.hosts import endpoints_folder
from tray_app.dsh.profile import patch_text
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.model.views import PartStatus
from tray_app.system.files import remove_matching, sweep_drafts, write_atomically


def _patch(home: Path) -> Path:
    return home / "cordis.patch.yml"


def _row(home: Path) -> str:
    """Returns the YAML row that makes DSH load the companion."""
    url = plugin_file(home).as_uri()
    # Without this, a deleted plugin file would stop DSH 0.1 from starting.
    is_missing = f"!process.getBuiltinModule('fs').existsSync(new URL('{url}'))"
    return f'{{insert: [{{id: {ROW_ID}, name: "{url}", disabled: !!js "{is_missing}"}}]}}'


def paths(home: Path) -> tuple[Path, ...]:
    return _patch(home), plugin_file(home), parts_folder(home), endpoints_folder(home), crashes_folder(home)


def status(home: Path) -> PartStatus:
    text = patch_text.read(_patch(home))
    installed = plugin_file(home).exists() and plugin_file(home).as_uri() in (text or "")
    return PartStatus(installed, installed and is_current(home), _patch(home))


def _refuse_unmarked_row(path: Path, text: str | None) -> None:
    """Refuses a companion row that lacks Closeout's markers. The same id twice stops DSH 0.1 from starting."""
    if not text or ROW_ID not in text:
        return
    for row in patch_text.rows_of(path, text):
        inserted = row.get("insert")
        if isinstance(inserted, list) and any(isinstance(item, dict) and item.get("id") == ROW_ID for item in inserted):
            raise Refused(
                msg("{path} has a {id} row without Closeout's markers; remove it by hand", path=path, id=ROW_ID)
            )


def adapt_earlier_patch(earlier: bytes | None, home: Path) -> bytes | None:
    """Adapts an earlier home patch, so that restoring it neither removes the companion nor brings it back."""
    path = _patch(home)
    text = patch_text.decode(earlier)
    if not plugin_file(home).exists():
        if text:
            text = patch_text.without_row(path, text, ROW_ID)
    elif ROW_ID not in (text or "") and status(home).installed:
        with contextlib.suppress(Refused):  # It matters more that DSH starts than that it has the companion.
            text = patch_text.with_row(path, text, ROW_ID, _row(home))
    return None if text is None else patch_text.encode(text)


def install(home: Path) -> None:
    if not home.is_dir():
        raise Refused(msg("No DSH was found at {home}", home=home))
    path = _patch(home)
    old = patch_text.read(path)
    without_companion = patch_text.without_row(path, old, ROW_ID) if old else old
    _refuse_unmarked_row(path, without_companion)
    new = patch_text.with_row(path, without_companion, ROW_ID, _row(home))
    for file, content in shipped(home).items():
        write_atomically(file, content)
    patch_text.replace(path, old, new)


def remove(home: Path) -> None:
    path = _patch(home)
    old = patch_text.read(path)
    if old is not None:
        patch_text.replace(path, old, patch_text.without_row(path, old, ROW_ID))
    folder = plugin_file(home).parent
    sweep_drafts(home)
    sweep_drafts(folder)
    plugin_file(home).unlink(missing_ok=True)
    remove_matching(parts_folder(home), r"[\w-]+\.mjs")
    remove_matching(endpoints_folder(home), r"\d+\.json(\.tmp)?|proof-[0-9a-f]+")
    remove_matching(crashes_folder(home), r"\d+-\d+\.json")
    with contextlib.suppress(OSError):
        folder.rmdir()

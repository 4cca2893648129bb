"""Reads the undo folders that Closeout 2 kept in a repository, so that a bring-back of that time can be undone."""

import hashlib
import os
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from tray_app.engine import stored
from tray_app.features.saved.working_files import Drafts, draft_folder, place_in, replace_files
from tray_app.features.store import read_text
from tray_app.git.folders import git_folder
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Touches, done
from tray_app.model.problems import Refused
from tray_app.model.text import first_few, msg, plural, verbatim
from tray_app.system.files import draft_in, remove_tree


class _State(Struct, frozen=True):
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
    is_link: bool = False
    is_executable: bool = False


class _Replacement(Struct, frozen=True):
    file: bytes
    before: _State | None
    after: _State | None


class _Record(stored.Versioned, frozen=True):
    replacements: tuple[_Replacement, ...] = ()


class OldUndo(Action[Plan], frozen=True):
    folder: Path
    save_id: str

    @property
    def place(self) -> Path:
        return git_folder(self.folder) / "closeout-undo" / self.save_id

    def _earlier_states(self) -> dict[str, _State | None]:
        record = stored.load(self.place / "record.json", _Record) or _Record()
        for replacement in record.replacements:
            file = place_in(self.folder, os.fsdecode(replacement.file))
            now = hashlib.sha256(read_text(file) or b"").hexdigest() if file.is_file() or file.is_symlink() else None
            if now not in (state and state.sha256 for state in (replacement.before, replacement.after)):
                raise Refused(msg("Nothing was undone, because these files have changed since: {files}", files=file))
        return {os.fsdecode(replacement.file): replacement.before for replacement in record.replacements}

    def plan(self) -> Plan:
        paths = self._earlier_states()
        return Plan(
            title=msg("Undo the bring-back of {id}", id=self.save_id),
            lines=first_few(list(map(verbatim, paths)), 200),
            touches=Touches(paths=(*(self.folder / path for path in paths), self.place.parent)),
            consent=Consent.NONE,
        )

    def _draft(self, state: _State, place: Path) -> Path:
        draft = draft_in(place)
        content = (self.place / state.sha256).read_bytes()
        if state.is_link:
            draft.symlink_to(os.fsdecode(content))
        else:
            draft.touch(0o777 if state.is_executable else 0o666)
            draft.write_bytes(content)
        return draft

    def run(self, plan: Plan, progress: Progress) -> Result:
        with draft_folder(self.folder) as place:
            drafts: Drafts = {
                path: self._draft(state, place) if state else None for path, state in self._earlier_states().items()
            }
            replace_files(self.folder, drafts, [])
        remove_tree(self.place)
        return done(plural("{n} file was changed back.", "{n} files were changed back.", len(drafts)))

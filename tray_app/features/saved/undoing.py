"""Keeps what a bring-back replaces, in the repository's git folder, so that it can be put back."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.engine import stored
from tray_app.features.saved import working_files
from tray_app.features.saved.plans import LISTED
from tray_app.features.saved.working_files import FileState, place_in, state_of
from tray_app.git.folders import git_folder
from tray_app.git.saves import BRANCH_PREFIX
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Touches, done
from tray_app.model.problems import Refused
from tray_app.model.text import Message, first_few, msg, plural, verbatim
from tray_app.system.files import remove_tree, write_atomically


class Replacement(Struct, frozen=True):
    """What happens to one file. None stands for no file."""

    file: bytes  # its path in the repository, which need not be valid Unicode
    before: FileState | None
    after: FileState | None

    @property
    def path(self) -> str:
        return self.file.decode(errors="surrogateescape")


class _UndoRecord(stored.Versioned, frozen=True):
    replacements: tuple[Replacement, ...] = ()


def undo_folder(folder: Path, branch: str) -> Path:
    return git_folder(folder) / "closeout-undo" / branch.removeprefix(BRANCH_PREFIX)


def _recorded(folder: Path, branch: str) -> tuple[Replacement, ...]:
    record = stored.load(undo_folder(folder, branch) / "record.json", _UndoRecord)
    return record.replacements if record else ()


def _has_content(state: FileState | None, expected: FileState | None) -> bool:
    """Compares two states without their modes, since a kill may come between writing a file and setting its mode."""
    return (state and state.sha256) == (expected and expected.sha256)


def remember(folder: Path, branch: str, replacements: list[Replacement]) -> None:
    """Copies the files that are about to be replaced. What an interrupted bring-back has replaced stays recorded."""
    place = undo_folder(folder, branch)
    recorded = {replacement.file: replacement for replacement in replacements}
    for earlier in _recorded(folder, branch):
        if _has_content(state_of(place_in(folder, earlier.path)), earlier.after):
            recorded[earlier.file] = replace(recorded.get(earlier.file, earlier), before=earlier.before)
    for replacement in replacements:
        if replacement.before:
            content = working_files.content_of(place_in(folder, replacement.path))
            write_atomically(place / replacement.before.sha256, content)
    stored.save(place / "record.json", _UndoRecord(tuple(recorded.values())))


class UndoPlan(Plan, frozen=True, kw_only=True):
    replacements: tuple[Replacement, ...]


class UndoBringBack(Action[UndoPlan], frozen=True):
    folder: Path
    branch: str

    @property
    def label(self) -> Message:
        return msg("&Undo")

    def plan(self) -> UndoPlan:
        recorded = _recorded(self.folder, self.branch)
        if not recorded:
            raise Refused(msg("{branch} has not been brought back here", branch=self.branch))
        states = {replacement: state_of(place_in(self.folder, replacement.path)) for replacement in recorded}
        pending = tuple(replacement for replacement in recorded if states[replacement] != replacement.before)
        edited = [
            verbatim(replacement.path)
            for replacement in pending
            if not any(_has_content(states[replacement], state) for state in (replacement.after, replacement.before))
        ]
        added = {place_in(self.folder, replacement.path) for replacement in pending}
        for replacement in pending:
            file = place_in(self.folder, replacement.path)
            if replacement.before and file.is_dir():  # The bring-back put a folder in the file's place.
                edited += [verbatim(path) for path in file.rglob("*") if not path.is_dir() and path not in added]
        if edited:
            text = msg("Nothing was undone, because these files have changed since: {files}")
            raise Refused(text.filled(files=tuple(first_few(edited, LISTED))))
        paths = [self.folder / replacement.path for replacement in pending]
        return UndoPlan(
            title=msg("Undo the bring-back of {branch}", branch=self.branch),
            lines=tuple(first_few([verbatim(replacement.path) for replacement in pending], LISTED)),
            touches=Touches(paths=(*paths, undo_folder(self.folder, self.branch).parent)),
            consent=Consent.NONE,
            replacements=pending,
        )

    def run(self, plan: UndoPlan, progress: Progress) -> Result:
        place = undo_folder(self.folder, self.branch)
        # Deletions come first, since another file or a folder may take the name.
        for replacement in sorted(plan.replacements, key=lambda replacement: replacement.before is not None):
            file = place_in(self.folder, replacement.path)
            if replacement.before is None:
                file.unlink(missing_ok=True)
            else:
                working_files.put(file, replacement.before, (place / replacement.before.sha256).read_bytes())
        remove_tree(place)
        return done(plural("{n} file was changed back.", "{n} files were changed back.", len(plan.replacements)))

"""A bring-back saves the files that it replaces. Its undo brings that save back."""

from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.features.saved.listing import find_save
from tray_app.features.saved.old_undo import OldUndo
from tray_app.features.saved.working_files import Drafts, draft_folder, drafts_from_store, obstacle_to, replace_files
from tray_app.features.store import Note, Save, Store, blob_of, blobs_in, stamp_at
from tray_app.git.blobs import ABSENT, Blob
from tray_app.model.actions import Action, AnyAction, Consent, Plan, Progress, Result, Touches, done
from tray_app.model.problems import Problem, Refused, cause_of
from tray_app.model.text import Message, first_few, msg, plural, verbatim
from tray_app.system.files import fold_case

_LISTED = 200


def _require_no_obstacle(folder: Path, drafts: Drafts) -> None:
    deleted = {path for path, draft in drafts.items() if draft is None}
    obstacles = list(dict.fromkeys(filter(None, (obstacle_to(folder, path, deleted) for path in drafts))))
    if obstacles:
        raise Refused(msg("Nothing was changed: {causes}", causes=first_few(obstacles, 6)))


def _require_free_names(folder: Path, drafts: Drafts, before: dict[str, Blob]) -> None:
    """Where letter case is ignored, a new file could replace one of another spelling, which the undo would lack."""
    deleted = {fold_case(path) for path, draft in drafts.items() if draft is None}
    for path in drafts:
        if not before[path].exists and fold_case(path) not in deleted and stamp_at(str(folder / path)):
            raise Refused(msg("Nothing was changed: {causes}", causes=msg("{path} is in the way", path=path)))


def replace_with_undo(
    folder: Path, drafts: Drafts, before: dict[str, Blob], save_id: str, place: Path, progress: Progress
) -> int:
    """Replaces the files, which must still be as in `before`, and returns how many. A failure changes them back."""
    after = {path: blob_of(draft) if draft else ABSENT for path, draft in drafts.items()}
    drafts = {path: draft for path, draft in drafts.items() if after[path] != before[path]}
    if not drafts:
        return 0
    _require_no_obstacle(folder, drafts)
    _require_free_names(folder, drafts, before)
    store = Store.of(folder)
    note = Note(
        folder=str(folder),
        listed=sorted(drafts),
        deleted=sorted(path for path in drafts if not before[path].exists),
        undoes=save_id,
        written={path: after[path].id for path in drafts},
    )
    problems: list[Message] = []
    undo = store.add(note, [path for path in drafts if before[path].exists], problems, progress)
    saved = store.files(undo)
    changed = [
        msg("{path} has just been changed; try again", path=it) for it in drafts if saved.get(it, ABSENT) != before[it]
    ]
    if problems or changed:
        store.remove([undo])
        raise Refused(msg("Nothing was changed: {causes}", causes=first_few(problems or changed, 6)))
    replaced: list[str] = []
    try:
        replace_files(folder, drafts, replaced)
    except (OSError, Problem) as error:
        try:
            replace_files(
                folder,
                drafts_from_store(store, {path: before[path] for path in replaced}, place, undo.note.private),
                [],
            )
        except OSError:
            text = msg("{cause}. Some files were replaced. `closeout saved undo {id}` changes them back.")
            raise Problem(text.filled(cause=cause_of(error), id=save_id)) from None
        raise Refused(msg("Nothing was changed: {causes}", causes=cause_of(error))) from None
    return len(drafts)


def undo_for(dsh: DshFacts, cwd: Path, name: str) -> AnyAction:
    """Returns the undo of the last bring-back of that save, in the folder around `cwd` or else in its own."""
    work = find_save(dsh, cwd, name)
    for folder in (cwd, *cwd.parents, work.folder):
        if any(save.note.undoes == work.id for save in Store.of(folder).saves([])):
            return UndoBringBack(folder, work.id)
    old = OldUndo(work.folder, work.branch.id if work.branch else name)
    return old if old.place.is_dir() else UndoBringBack(work.folder, work.id)


class UndoPlan(Plan, frozen=True, kw_only=True):
    files: dict[str, Blob]  # what each held before the bring-back
    save: Save


class UndoBringBack(Action[UndoPlan], frozen=True):
    folder: Path
    save_id: str

    @property
    def label(self) -> Message:
        return msg("&Undo")

    @property
    def key(self) -> str:
        return f"saved {self.folder}"

    def plan(self) -> UndoPlan:
        """Undoes the last bring-back of that save. An earlier one has an undo of its own."""
        store = Store.of(self.folder)
        save = next((save for save in store.saves([]) if save.note.undoes == self.save_id), None)
        if save is None:
            raise Refused(msg("{id} has not been brought back here", id=self.save_id))
        held = store.files(save)
        now = blobs_in(self.folder, save.note.written)
        files = {path: held.get(path, ABSENT) for path in now if now[path] != held.get(path, ABSENT)}
        # A file that came back into a folder of another letter case has taken that folder's spelling.
        written = {(fold_case(path), blob_id) for path, blob_id in save.note.written.items()}
        edited = [verbatim(path) for path in files if (fold_case(path), now[path].id) not in written]
        if edited:
            text = msg("Nothing was undone, because these files have changed since: {files}")
            raise Refused(text.filled(files=first_few(edited, _LISTED)))
        return UndoPlan(
            title=msg("Undo the bring-back of {id}", id=self.save_id),
            lines=first_few(list(map(verbatim, files)), _LISTED),
            touches=Touches(paths=(*(self.folder / path for path in files), store.path)),
            consent=Consent.NONE,
            files=files,
            save=save,
        )

    def run(self, plan: UndoPlan, progress: Progress) -> Result:
        store = Store.of(self.folder)
        with draft_folder(self.folder) as place:
            drafts = drafts_from_store(store, plan.files, place, plan.save.note.private)
            _require_no_obstacle(self.folder, drafts)
            replace_files(self.folder, drafts, [])
        store.remove([plan.save])
        return done(plural("{n} file was changed back.", "{n} files were changed back.", len(drafts)))

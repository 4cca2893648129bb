"""Listing, showing, bringing back and dropping saved work."""

from collections.abc import Sequence
from pathlib import Path

from tray_app.features import saved
from tray_app.model.actions import AnyAction
from tray_app.model.views import FileState, SavedListing
from tray_app.service.base import Requests


class SavedRequests(Requests):
    """`name` is the id of a save, of a branch or of a session. A save around `cwd` is preferred."""

    def _find(self, cwd: Path, name: str) -> "saved.SavedWork":
        return saved.find_save(self._dsh.fresh(), cwd, name)

    def list_saved(self, cwd: Path | None = None) -> SavedListing:
        return saved.list_saved(self._dsh.fresh(), cwd)

    def saved_diff(self, cwd: Path, name: str) -> str:
        return saved.saved_diff(self._find(cwd, name))

    def saved_files(self, cwd: Path, name: str) -> dict[str, FileState]:
        return saved.compare_with_folder(self._find(cwd, name))

    def saved_file_diff(self, cwd: Path, name: str, path: str) -> str:
        return saved.changes_to(self._find(cwd, name), path)

    def bring_back(self, cwd: Path, name: str, paths: Sequence[str] = (), to: Path | None = None) -> AnyAction:
        """The paths start at `cwd` if that is in the workspace, and otherwise at the workspace."""
        work = self._find(cwd, name)
        return saved.BringBack(work, tuple(work.path_of(path, cwd) for path in paths), to)

    def undo_bring_back(self, cwd: Path, name: str) -> AnyAction:
        return saved.undo_for(self._dsh.fresh(), cwd, name)

    def drop_save(self, cwd: Path, name: str) -> AnyAction:
        return saved.DropSave(saved.find_save(self._dsh.fresh(), cwd, name, prefers_branch=True))

    def check_remotes(self, cwd: Path | None = None, is_added: bool = False) -> AnyAction:
        return saved.CheckRemotes(self._dsh, cwd, is_added)

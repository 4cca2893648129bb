"""Listing, showing, bringing back and dropping saved work."""

from pathlib import Path

from tray_app.features import saved
from tray_app.model.actions import AnyAction
from tray_app.model.views import SavedListing
from tray_app.service.base import Requests


class SavedRequests(Requests):
    def list_saved(self, cwd: Path | None = None) -> SavedListing:
        return saved.list_saved(self._dsh.fresh(), cwd)

    def find_save(self, cwd: Path, name: str) -> tuple[Path, str]:
        """Returns the repository and the branch of the save with that id."""
        return saved.find_save(self._dsh.fresh(), cwd, name)

    def saved_diff(self, repository: Path, branch: str) -> str:
        return saved.saved_diff(repository, branch)

    def bring_back(self, repository: Path, branch: str, to: Path | None = None) -> AnyAction:
        return saved.OpenInWorktree(repository, branch, to) if to else saved.BringBack(repository, branch)

    def undo_bring_back(self, repository: Path, branch: str) -> AnyAction:
        return saved.UndoBringBack(repository, branch)

    def drop_save(self, repository: Path, branch: str) -> AnyAction:
        return saved.DropSave(repository, branch)

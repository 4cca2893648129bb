"""Checking, listing, saving, deleting and repairing sessions, and the bin."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts, full_id
from tray_app.engine.steps import Batch
from tray_app.features import bin, gates, saving, sessions
from tray_app.model.actions import AnyAction
from tray_app.model.options import DocumentOptions, SaveChoices, SessionOptions
from tray_app.model.views import (
    BinListing,
    Judgement,
    SessionList,
    SessionOffers,
    SessionView,
)
from tray_app.service.base import Requests


class SessionRequests(Requests):
    def check_session(self, options: SessionOptions, document: DocumentOptions) -> SessionView:
        facts = SessionFacts(options, self._dsh.fresh())
        return self._saving_index(sessions.view_session(facts, document))

    def session_with_offers(
        self, options: SessionOptions, document: DocumentOptions
    ) -> tuple[SessionView, SessionOffers]:
        """Checks a session, and also returns the actions that the window can offer for it."""
        facts = SessionFacts(options, self._dsh.fresh())
        view = sessions.view_session(facts, document)
        return view, sessions.offers_for(facts, view)

    def list_sessions(self) -> SessionList:
        return self._saving_index(sessions.list_sessions(self._dsh.fresh()))

    def session_rows(self) -> SessionList:
        """Lists the sessions without their verdicts, which take longer. `judge_sessions` gives the verdicts."""
        return sessions.list_unjudged(self._dsh.fresh())

    def judge_sessions(self, ids: Iterable[str]) -> Iterator[Judgement]:
        return sessions.judge_in_helper(ids, self._dsh.fresh())

    def save_work(self, options: SessionOptions, choices: SaveChoices) -> AnyAction:
        return saving.SaveWork(self._dsh, options, choices)

    def note_move(self, session: str, new_folder: Path) -> AnyAction:
        return sessions.NoteMove(self._dsh, session, new_folder)

    def repair_sessions(self, names: Sequence[str]) -> AnyAction:
        dsh = self._dsh.fresh()
        return Batch(tuple(sessions.RepairSession(self._dsh, full_id(dsh, name)) for name in names))

    def archive_sessions(self, names: Sequence[str], is_wanted: bool = True) -> AnyAction:
        dsh = self._dsh.fresh()
        return Batch(tuple(sessions.ArchiveSession(self._dsh, full_id(dsh, name), is_wanted) for name in names))

    def delete_sessions(
        self, names: Sequence[str], older_than_days: float | None = None, force: bool = False
    ) -> AnyAction:
        return sessions.DeleteSessions(self._dsh, tuple(names), older_than_days, force)

    def restore_sessions(self, names: Sequence[str]) -> AnyAction:
        return bin.RestoreFromBin(self._dsh, tuple(names))

    def bin(self) -> BinListing:
        return bin.list_bin(self._dsh.fresh())

    def empty_bin(self) -> AnyAction:
        return bin.EmptyBin(self._dsh)

    def set_gates_enabled(self, root: Path, is_wanted: bool) -> AnyAction:
        """Returns the action that turns a workspace's own gate scripts on or off."""
        return gates.AllowGates(root, is_wanted)

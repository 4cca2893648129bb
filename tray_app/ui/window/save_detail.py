"""One save: how its files differ from the folder as it is now, and the button that brings the ticked ones back."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from tray_app.model.actions import AnyAction, Tag, Tone
from tray_app.model.text import Day, msg, plural, printable, tr
from tray_app.model.views import FileState, SavedRow
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice, MenuButton
from tray_app.ui.kit.diff_view import DiffView
from tray_app.ui.kit.text import NameLabel, note_label
from tray_app.ui.kit.windows import column, row
from tray_app.ui.window.file_list import FileList
from tray_app.ui.window.page import PageView, page_column

_TAGS = {
    FileState.GONE: Tag(msg("gone from your folder"), Tone.DANGER),
    FileState.CHANGED: Tag(msg("changed since")),
    FileState.BACK: Tag(msg("deleted in this save"), Tone.WARNING),
}


class SaveDetail(QWidget):
    def __init__(self, page: PageView, other_entries: Callable[[], Iterable[Choice]]) -> None:
        super().__init__()
        self._page = page
        self._service = page.context.service
        self.saved: SavedRow | None = None
        self._differing: list[str] = []
        self._title = NameLabel(bold=True, scale=1.2)
        self.about = note_label()
        self.files = FileList()
        self.files.ticks_changed.connect(self._offer_bring_back)
        self.files.file_chosen.connect(self._read_diff)
        self.diff = DiffView()
        self.more = MenuButton(tr("&More") + " ▾", lambda: [*self._more_entries(), *other_entries()])
        self.bring_back = Button(look=ButtonLook.PRIMARY)
        buttons = row(None, self.more, self.bring_back, spacing=4)
        head = column(self._title, self.about, spacing=2)
        layout = page_column(head, self.files, self.diff, page.bar, buttons, stretch=self.diff)
        layout.insertStretch(3, 0)  # It keeps the title at the top while no diff is shown.
        self.setLayout(layout)

    def display(self, saved: SavedRow | None) -> None:
        if saved != self.saved or saved is None:
            self._differing = []
            self.files.display({}, [])
            self.diff.hide()
            self.bring_back.hide()
            self.about.show_text(tr("Reading…") if saved else tr("Each save is a copy of a workspace's unsaved files."))
        self.saved = saved
        self._title.show_name(f"{printable(saved.repo.name)} · {Day(saved.at)}" if saved else tr("Saved work"))
        if saved:
            self._page.read(
                partial(self._service.saved_files, saved.repo, saved.id), partial(self._display_files, saved)
            )

    def _display_files(self, saved: SavedRow, states: dict[str, FileState]) -> None:
        if saved != self.saved:
            return
        self._differing = [path for path, state in states.items() if state is not FileState.SAME]
        count = len(self._differing)
        text = plural(
            "{n} of its files differs from your folder now", "{n} of its files differ from your folder now", count
        )
        lines = (
            text if count else msg("Your folder has all of its files, just as they were saved"),
            saved.left_out_text,
        )
        self.about.show_text("\n".join(map(str, filter(None, lines))))
        self.diff.hide()
        same = [path for path, state in states.items() if state is FileState.SAME]
        self.files.display({path: _TAGS[states[path]] for path in self._differing}, same)
        self._offer_bring_back()

    def _read_diff(self, path: str | None) -> None:
        def show(diff: str) -> None:
            if saved == self.saved and path == self.files.current:
                self.diff.show_diff(diff)
                self.diff.setVisible(bool(diff))

        saved = self.saved
        if saved and path:
            self._page.read(partial(self._service.saved_file_diff, saved.repo, saved.id, path), show)

    def _request(self, make: Callable[[], AnyAction]) -> None:
        self._page.context.performer.request(make, self._page.bar)

    def _offer_bring_back(self) -> None:
        """Ticked files are replaced. But all of another computer's work is merged, and a lost folder is made anew."""
        saved = self.saved
        ticked = self.files.ticked
        if saved is None or not ticked:
            self.bring_back.hide()
            return
        is_whole = len(ticked) == len(self._differing) and (
            not saved.local or self.files.are_all(_TAGS[FileState.GONE])
        )
        make = partial(self._service.bring_back, saved.repo, saved.id, () if is_whole else ticked)
        text = plural("&Bring back {n} file", "&Bring back {n} files", len(ticked))
        self.bring_back.offer(Choice(str(text), partial(self._request, make)))

    def _bring_back_elsewhere(self, saved: SavedRow) -> None:
        folder = QFileDialog.getExistingDirectory(self, tr("Bring back into another folder…"))
        if folder:
            self._request(partial(self._service.bring_back, saved.repo, saved.id, to=Path(folder)))

    def _more_entries(self) -> Iterator[Choice]:
        saved = self.saved
        if saved is None:
            return
        requests = {
            tr("Merge it into your folder"): self._service.bring_back if self._differing else None,
            tr("Undo the bring-back"): self._service.undo_bring_back,
            tr("Delete…"): self._service.drop_save,
        }
        yield Choice(tr("Bring back into another folder…"), partial(self._bring_back_elsewhere, saved))
        for text, make in requests.items():
            if make:
                yield Choice(text, partial(self._request, partial(make, saved.repo, saved.id)))

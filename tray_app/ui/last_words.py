"""Holds the last request and answer of sessions, for as long as a window shows them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject

from tray_app.model.text import shortened, tr
from tray_app.model.views import LastWords
from tray_app.service import TrayService
from tray_app.ui.threads import in_background


def as_lines(words: LastWords, length: int) -> list[str]:
    lines = [tr("You: {text}", text=shortened(words.request, length))] if words.request else []
    return lines + ([tr("DSH: {text}", text=shortened(words.answer, length))] if words.answer else [])


class LastWordsCache(QObject):
    def __init__(self, service: TrayService, arrived: Callable[[], object]) -> None:
        super().__init__()
        self._service = service
        self._arrived = arrived
        self._known: dict[str, LastWords] = {}

    def get(self, session: str) -> LastWords:
        """Returns nothing until they have been read."""
        if session not in self._known:
            self._known[session] = LastWords()
            in_background(
                partial(self._service.last_words, session), partial(self._take, session), lambda _: None, self
            )
        return self._known[session]

    def _take(self, session: str, words: LastWords) -> None:
        if session in self._known:
            self._known[session] = words
            self._arrived()

    def clear(self) -> None:
        self._known.clear()

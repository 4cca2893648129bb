"""The Plugins page, where the user disables or enables a plugin, or finds a new one and tries it."""

import re
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit

from tray_app.model.actions import Tag, Tone
from tray_app.model.findings import Topic
from tray_app.model.state import State
from tray_app.model.text import msg, shortened, tr
from tray_app.model.views import PluginDetails, Suggestion, Suggestions, TrialEntry
from tray_app.ui.context import WindowContext
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice
from tray_app.ui.kit.row_list import RowGroup
from tray_app.ui.kit.rows import Line
from tray_app.ui.kit.text import named
from tray_app.ui.kit.windows import row
from tray_app.ui.threads import in_background
from tray_app.ui.window.page import PageView, page_column

_LOCAL_PATH = re.compile(r"""["/\\~.]|file:|[A-Za-z]:[/\\]|.*\.(tgz|tar\.gz)$""")


class PluginsView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._last_seen: object = None
        self._trials: list[TrialEntry] = []
        self._installed: list[PluginDetails] | None = None
        self._found: Suggestions | None = None
        hint = tr("Search for a plugin, or enter its name or folder")
        self.words = named(QLineEdit(placeholderText=hint), hint)
        self.words.setTextMargins(4, 3, 4, 3)
        self.words.returnPressed.connect(self._submit)
        self.words.textChanged.connect(self._words_changed)
        self.search = Button(tr("&Search"), self._submit, ButtonLook.PRIMARY)
        browse = Button(tr("&Browse…"), self._browse)
        self.list = self.new_list()
        top = row(self.words, self.search, browse, stretch=self.words, spacing=4)
        self.setLayout(page_column(top, self.list, self.bar, stretch=self.list))

    def display(self, state: State) -> None:
        """Reads the plugins again if the findings about them or the running hosts have changed."""
        previous = self._last_seen
        findings = [*state.report.topic(Topic.TRIALS), *state.report.topic(Topic.STARTUP)]
        self._last_seen = ([finding.key for finding in findings], state.hosts)
        if previous != self._last_seen:
            self.refresh()

    def refresh(self) -> None:
        def show(answer: tuple[list[TrialEntry], list[PluginDetails]]) -> None:
            self._trials, self._installed = answer
            self._draw()

        service = self.context.service
        self.read(lambda: (service.trial_entries(), service.installed_plugins()), show)

    def _trial_line(self, entry: TrialEntry) -> Line:
        offered = (
            self.choice(entry.review, tr("Review…")),
            self.choice(entry.start, tr("Start DSH with it…")),
            self.choice(entry.keep, tr("Keep")),
            self.choice(entry.discard, tr("Discard…")),
        )
        first, *others = filter(None, offered)
        return Line(
            key=f"{entry.name} {entry.session}",
            title=f"{entry.name} {entry.version}",
            note=" · ".join(str(part) for part in (entry.state, entry.session) if part),
            icon="plugin",
            tone=Tone.WARNING,
            button=first,
            menu=tuple(others),
            has_menu_button=True,
        )

    def _installed_line(self, plugin: PluginDetails) -> Line:
        switch = self.context.service.switch_plugins([plugin.name], not plugin.enabled, plugin.profile)
        tone = Tone.NEUTRAL
        if plugin.enabled:
            tone = Tone.DANGER if plugin.failing else Tone.GOOD
        return Line(
            key=f"{plugin.profile} {plugin.name}",
            title=plugin.name,
            note=tr("{version} · profile {name}", version=plugin.version or "?", name=plugin.profile.name),
            icon="plugin",
            tags=(Tag(plugin.state_text, tone),),
            button=self.choice(switch, tr("Disable") if plugin.enabled else tr("Enable")),
        )

    def _found_line(self, plugin: Suggestion) -> Line:
        about = " · ".join(filter(None, (plugin.version, plugin.publisher, plugin.date)))
        return Line(
            key=plugin.name,
            title=tr("{value}", value=plugin.name),
            note="\n".join(tr("{value}", value=text) for text in (shortened(plugin.description, 200), about) if text),
            icon="plugin",
            tags=(Tag(msg("Installed")),) if plugin.installed else (),
            button=Choice(tr("Try…"), partial(self._try, f"{plugin.name}@{plugin.version}")),
        )

    def _found_group(self, found: Suggestions) -> RowGroup:
        words = self.words.text().strip()
        by_name = (
            None if " " in words else Choice(tr("&Try the package of exactly this name…"), partial(self._try, words))
        )
        lines = [self._found_line(plugin) for plugin in found.plugins]
        return RowGroup(
            "found", tr("Search results"), lines, by_name, when_empty=str(found.problem or tr("No plugin was found."))
        )

    def _draw(self) -> None:
        groups = [self._found_group(self._found)] if self._found else []
        groups.append(RowGroup("trials", tr("On trial"), [self._trial_line(entry) for entry in self._trials]))
        if self._installed is not None:
            lines = [self._installed_line(plugin) for plugin in self._installed]
            hint = tr("No plugin is installed. A plugin that you try runs in a copy of your profile until you keep it.")
            groups.append(RowGroup("installed", tr("Installed"), lines, when_empty=hint))
        self.list.display(groups)

    def _words_changed(self) -> None:
        self._found = None
        self.search.set_text(tr("&Try…") if _LOCAL_PATH.match(self.words.text().strip()) else tr("&Search"))
        self._draw()

    def _submit(self) -> None:
        words = self.words.text().strip()
        if _LOCAL_PATH.match(words):
            self._try(words)
        elif words:
            self._find(words)
        else:
            self.words.setFocus()

    def _find(self, words: str) -> None:
        def show(answer: Suggestions) -> None:
            if words == self.words.text().strip():
                self._found = answer
                self._draw()
                if answer.problem and answer.plugins:
                    self.bar.fail(answer.problem)

        show(Suggestions([], msg("Working…")))
        find = partial(self.context.service.find_plugins, words)
        in_background(find, show, lambda cause: show(Suggestions([], cause)), self)

    def _browse(self) -> None:
        file_filter = tr("A plugin's manifest or archive (package.json *.tgz *.tar.gz)")
        name = QFileDialog.getOpenFileName(self, tr("Choose a plugin"), "", file_filter)[0]
        if name:
            path = Path(name)
            self.words.setText(str(path.parent if path.name == "package.json" else path))
            self._submit()

    def _try(self, spec: str) -> None:
        self.context.performer.request(partial(self.context.service.try_from_tray, spec), self.bar)

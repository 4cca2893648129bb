"""Trial plugins: find one, consent to it, start DSH on it, then keep it or discard it."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QLineEdit, QProgressBar

from tray_app.actions.plugins import catalogue, consent, lifecycle, traces
from tray_app.actions.plugins.catalogue import Suggestion
from tray_app.checks.app_facts import AppFacts, AppOptions
from tray_app.dsh.profile.targets import ProfileChoice
from tray_app.dsh.trials import Plugin, Request, Trial
from tray_app.problems import Refused
from tray_app.text import Message, tr
from tray_app.ui.table import Table
from tray_app.ui.threads import in_background, on_ui_thread
from tray_app.ui.widgets import Label, Window, ask, button, present, row

if TYPE_CHECKING:
    from tray_app.ui.controller import Controller

T = TypeVar("T")
Waiting = tuple[Trial, Plugin] | Request


class ConsentWindow(Window):
    """Typing the name shows that the user read which package this is."""

    def __init__(self, plugin: Plugin, agreed: Callable[[], object]) -> None:
        super().__init__(tr("Try this plugin?"), 34, 13)
        self.name, self.go = QLineEdit(), button(tr("&Try it"), lambda: (self.close(), agreed()))
        self.name.setAccessibleName(tr("Type its name to go on:"))
        self.name.textChanged.connect(lambda typed: self.go.setEnabled(typed.strip() == plugin.name))
        self.go.setEnabled(False)
        warning = tr(
            "{name} {version} will run with all your rights; a trial is not a sandbox.",
            name=plugin.name,
            version=plugin.version,
        )
        for widget in (
            Label(warning, bold=True),
            Label(tr("{value}", value=plugin.spec), faint=True),
            Label(tr("Type its name to go on:")),
            self.name,
        ):
            self.column.addWidget(widget)
        self.column.addLayout(row(None, button(tr("&Cancel"), self.close), self.go))


class TrialsWindow(Window):
    def __init__(self, controller: "Controller") -> None:
        super().__init__(tr("Trial plugins"), 50, 34)
        self._monitor, self._cancel, self._is_busy = controller.monitor, threading.Event(), False
        self.waiting = Table[Waiting](tr("Plugin"), tr("Version"), tr("State"), tr("Session"))
        self.found = Table[Suggestion](tr("Plugin"), tr("Version"), tr("Publisher"), tr("Date"), tr("Description"))
        self.words = QLineEdit(placeholderText=tr("What should it do? Or a name, a folder or an archive"))
        self.words.setAccessibleName(self.words.placeholderText())
        self.words.returnPressed.connect(self._find)
        self.words.textEdited.connect(lambda: self.found.fill(()))
        self.status, self.progress = Label(), QProgressBar(textVisible=False, maximum=0)
        self.start, self.keep = button(tr("&Start DSH on it"), self._start), button(tr("&Keep"), self._keep)
        self.discard, self.review = button(tr("&Discard…"), self._discard), button(tr("&Review request…"), self._review)
        self.search, self.try_it = button(tr("&Find"), self._find), button(tr("&Try…"), self._try_chosen)
        self.waiting.itemSelectionChanged.connect(self._enable)
        self.column.addWidget(Label(tr("Waiting for you"), bold=True))
        self.column.addWidget(self.waiting, 2)
        self.column.addLayout(row(self.review, self.start, None, self.keep, self.discard))
        self.column.addWidget(Label(tr("Find a plugin"), bold=True))
        self.column.addLayout(row(self.words, self.search, self.try_it))
        for widget in (self.found, self.status, self.progress):
            self.column.addWidget(widget, 3 if widget is self.found else 0)
        self.column.addLayout(row(None, button(tr("C&lose"), self.close)))
        self.status.hide()
        self._enable()

    def _enable(self) -> None:
        chosen, is_free = self.waiting.selected, not self._is_busy
        self.progress.setVisible(self._is_busy)
        for widget in (self.start, self.keep):
            widget.setEnabled(is_free and isinstance(chosen, tuple))
        self.review.setEnabled(is_free and isinstance(chosen, Request))
        self.discard.setEnabled(is_free and chosen is not None)
        self.search.setEnabled(is_free)
        self.try_it.setEnabled(is_free)

    def _work(self, work: Callable[[AppFacts], T], then: Callable[[T], object], profile: str = "") -> None:
        def finish(show: Callable[[], object]) -> None:
            self._is_busy = False
            self.status.show_text("")
            show()
            self.refresh()

        self._is_busy = True
        self._enable()
        facts = AppFacts(AppOptions(profile=ProfileChoice(profile)), self._monitor.facts.readers)
        in_background(
            lambda: work(facts),
            lambda value: finish(lambda: then(value)),
            lambda why: finish(lambda: self.status.show_text(why)),
            self,
        )

    def _say(self, step: Message) -> None:
        on_ui_thread(lambda: self.status.show_text(step), self)

    def refresh(self) -> None:
        def read() -> list[tuple[Waiting, tuple[object, ...]]]:
            lifecycle.recover(facts := self._monitor.fresh_facts())

            def owner(session: str | None) -> object:
                return facts.session_name(session) if session else "-"

            asked = [(r, (r.spec, "", tr("needs your consent"), owner(r.session))) for r in facts.trials.requests]
            tried = (
                ((t, p), (p.name, p.version, tr("keep or discard?"), owner(t.session)))
                for t in facts.trials.trials
                for p in t.plugins
            )
            return [*asked, *tried]

        def display(lines: list[tuple[Waiting, tuple[object, ...]]]) -> None:
            self.waiting.fill(lines)
            self._enable()

        in_background(read, display, self.status.show_text, self)

    def _find(self) -> None:
        def display(answer: tuple[list[Suggestion], Refused | None]) -> None:
            found, problem = answer
            self.found.fill(
                (s, (s.name, s.version, s.publisher, tr("installed") if s.installed else s.date, s.description))
                for s in found
            )
            self.status.show_text(problem.cause if problem else "" if found else tr("No plugin was found."))

        words = self.words.text()
        self._work(lambda facts: catalogue.find(words, lifecycle.base_target(facts).dir), display)

    def _try_chosen(self) -> None:
        chosen = self.found.selected
        self._try(f"{chosen.name}@{chosen.version}" if chosen else self.words.text(), None)

    def _review(self) -> None:
        if isinstance(request := self.waiting.selected, Request):
            self._try(request.spec, request)

    def _try(self, spec: str, request: Request | None) -> None:
        def install(plugin: Plugin, facts: AppFacts) -> None:
            newest = (session.id for session in facts.sessions.sessions if not session.header.is_child)
            lifecycle.start_trial(
                plugin, request.session if request else next(newest, None), facts, self._say, self._cancel
            )
            if request:
                request.record.unlink(missing_ok=True)

        def begin(plugin: Plugin) -> None:
            ready = tr("The trial is ready. Quit DSH, then choose “Start DSH on it”. Your session can go on there.")
            self._work(
                partial(install, plugin),
                lambda _: self.status.show_text(ready),
                profile,
            )

        def resolve(facts: AppFacts) -> tuple[Plugin, bool]:
            plugin = catalogue.resolve(spec, lifecycle.base_target(facts).dir)
            return plugin, consent.is_allowed(plugin, facts.settings)

        def confirm(resolved: tuple[Plugin, bool]) -> None:
            plugin, is_allowed = resolved
            begin(plugin) if is_allowed else present(
                ConsentWindow(plugin, lambda: on_ui_thread(lambda: begin(plugin), self))
            )

        profile = request.profile if request else ""
        self._work(resolve, confirm, profile)

    def _start(self) -> None:
        if isinstance(chosen := self.waiting.selected, tuple):
            self.status.show_text(tr("DSH is starting on the trial."))
            self._work(
                partial(lifecycle.start_dsh, chosen[0]),
                lambda _: self.status.show_text(tr("DSH is running on the trial. To end it, choose “Quit DSH”.")),
            )

    def _keep(self) -> None:
        if not isinstance(chosen := self.waiting.selected, tuple):
            return
        trial, plugin = chosen
        kept = tr(
            "{name} {version} is now in profile {profile}.",
            name=plugin.name,
            version=plugin.version,
            profile=trial.base,
        )

        def keep(despite_hosts: bool) -> None:
            self._work(
                lambda facts: lifecycle.keep(trial, plugin.name, facts, self._say, despite_hosts, self._cancel),
                lambda _: self.status.show_text(kept),
            )

        def confirm(pids: list[int]) -> None:
            if not pids:
                keep(False)
                return
            warning = tr(
                "DSH (PID {pid}) is running on profile {name}, and may load the plugin at once.",
                pid=pids[0],
                name=trial.base,
            )
            ask(tr("Keep it?"), warning, tr("&Keep"), lambda: on_ui_thread(lambda: keep(True), self))

        self._work(
            lambda facts: [host.pid for host in lifecycle.hosts_on(trial.dir.with_name(trial.base), facts)], confirm
        )

    def _discard(self) -> None:
        chosen = self.waiting.selected
        if not isinstance(chosen, tuple):
            self._work(lambda _: chosen.record.unlink(missing_ok=True) if chosen else None, lambda _: None)
            return
        trial, plugin = chosen

        def discard(facts: AppFacts) -> list[Path]:
            lifecycle.discard(trial, plugin.name, facts)
            return traces.left_in_home(trial)

        def offer_to_delete(left: list[Path]) -> None:
            self.status.show_text(tr("{name} was discarded.", name=plugin.name))
            if left:
                text = tr(
                    "These appeared in DSH's home during the trial, and may be the plugin's: {paths}", paths=tuple(left)
                )
                delete = partial(
                    in_background, lambda: lifecycle.delete_traces(left), lambda _: None, self.status.show_text, self
                )
                ask(tr("Delete them?"), text, tr("&Delete"), delete)

        def confirm(warnings: list[Message]) -> None:
            text = "\n\n".join([*map(str, warnings), tr("Discard {name}?", name=plugin.name)])
            ask(
                tr("Trial plugins"),
                text,
                tr("&Discard"),
                lambda: on_ui_thread(lambda: self._work(discard, offer_to_delete), self),
            )

        self._work(partial(traces.warnings, trial, plugin), confirm)

    def closeEvent(self, event: QCloseEvent) -> None:
        self._cancel.set()
        super().closeEvent(event)

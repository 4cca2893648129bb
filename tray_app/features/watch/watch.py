"""Keeps the check before quit current in the tray. It publishes each result, and acts on what has changed."""

import functools
import threading
import time

from msgspec.structs import replace

from tray_app.dsh.crashes import last_host_crashed
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.home import main_home
from tray_app.dsh.hosts import Host
from tray_app.engine.checks import guarded
from tray_app.engine.facts import TICK
from tray_app.engine.jobs import Job, attempt
from tray_app.engine.monitor import Look, Monitor
from tray_app.features import left_off, recording, sessions, startup, work
from tray_app.features.app_report import CHECKS, Seen, about, unsaved_findings
from tray_app.features.guards import Guards, archive_notice
from tray_app.features.watch.notices import Notices
from tray_app.model.findings import Finding
from tray_app.model.reports import Report
from tray_app.model.settings import Settings
from tray_app.model.state import Listener, Notice, State
from tray_app.model.text import msg, plural
from tray_app.system import error_log
from tray_app.system.processes import wait_for_exit

UNSAVED_AGE = 15.0  # seconds before unsaved work is read again
_UNSAVED_LIMIT = 20.0
LOOK_LIMIT = 6.0  # seconds that a quit waits for a look


class Watch:
    def __init__(self, dsh: DshFacts, listener: Listener) -> None:
        self.dsh = dsh
        self._listener = listener
        self.monitor = Monitor(dsh, CHECKS, self._on_look)
        self.wants_unsaved = False
        self.confirmed_quit_pids: set[int] = set()
        self._state = State(Report(findings=(), checked_at=time.time() * 1000, about=msg("DSH")))
        self._publishing = threading.RLock()
        self._guards = Guards(dsh, listener, self.check_now, self.confirmed_quit_pids)
        self._rehearser = startup.AutoRehearser(dsh, self.monitor.request, listener.notify)
        self._awaited: set[tuple[int, float]] = set()
        self._menu: Job[None] | None = None
        self._is_unsaved_stale = False
        self._unsaved: Job[None] | None = None
        self._session_ids: set[str] | None = None

    @functools.cached_property
    def seen(self) -> Seen:
        """What the user has seen. It is read from disk on first use, which is never on the UI thread."""
        return Seen()

    @functools.cached_property
    def _notices(self) -> Notices:
        return Notices(self.dsh, self.seen, self.confirmed_quit_pids)

    @property
    def hosts(self) -> list[Host]:
        return self.dsh.peek(DshFacts.hosts) or []

    def stop(self) -> None:
        self.monitor.stop()
        self._guards.release()
        self._rehearser.stop()
        Job("save-index", self.dsh.readers.store.save).wait(2)

    def check_now(self) -> State:
        """Runs the checks afresh and returns the state. What is not ready in time counts as not checked."""
        try:
            Job("look", self.monitor.check_now, LOOK_LIMIT).result()
        except Exception as error:
            self.monitor.deliver_failure(error_log.explain(error, "look"))
        return self._state

    def dismiss(self, signature: str, is_dismissed: bool) -> None:
        Job(
            "dismiss",
            lambda: self.seen.dismiss(signature, is_dismissed),
            then=lambda: self.monitor.request(urgent=True),
        )

    def _publish(self, **changes: object) -> State:
        with self._publishing:
            self._state = replace(self._state, **changes)
            self._listener.publish(self._state)
            return self._state

    def _on_look(self, look: Look) -> None:
        """Publishes the result of a round of checks, and then updates all that depends on it."""
        reading = self.dsh.peek(DshFacts.stored_settings)
        hosts = self.hosts
        settings = reading.settings if reading else Settings()
        report = Report(
            findings=look.findings,
            checked_at=time.time() * 1000,
            about=about(self.dsh, main_home(settings)),
            seen=self.seen.dismissed | left_off.planned_interruptions(look.findings),
        )
        with self._publishing:
            report = replace(report, unsaved=self._state.report.unsaved if self.wants_unsaved else ())
            pids = tuple(host.pid for host in hosts)
            state = self._publish(
                report=report,
                settings=settings,
                hosts=pids,
                has_crashed=bool(self.dsh.peek(last_host_crashed)),
                has_read_unsaved=self._state.has_read_unsaved and self.wants_unsaved,
                ended_day_at=None if hosts else self.dsh.peek(left_off.ended_day_at),
            )
        if look.has_failed:
            return
        self._guards.update(state, hosts)
        if look.is_whole:
            self._announce(state)
        for host in hosts:
            self._await_exit(host)
        self._rehearser.after_look(hosts, settings)
        self._refresh_menu(has_hosts=bool(hosts))
        self._refresh_unsaved()

    def _refresh_menu(self, has_hosts: bool) -> None:
        """Reads the menu in the background, because it needs logs that the report must not wait for.

        While DSH runs, an agent may be writing all the time, so the menu is read less often.
        """
        if self._menu is None or (self._menu.is_done and (not has_hosts or self._menu.age > TICK / 2)):
            self._menu = Job("menu", self._read_menu)

    def _refresh_unsaved(self) -> None:
        """Reads the unsaved work in the background, and only while it is on screen, because that runs git."""
        if not self.wants_unsaved:
            if self._unsaved and self._unsaved.is_done:
                self._unsaved = None
        elif self._unsaved is None or (
            self._unsaved.is_done and (self._is_unsaved_stale or self._unsaved.age > UNSAVED_AGE)
        ):
            self._is_unsaved_stale = False
            self._unsaved = Job("unsaved", self._read_unsaved)

    def _unsaved_findings(self) -> tuple[Finding, ...]:
        dsh = self.dsh.fresh()
        try:
            return tuple(guarded(work.UNSAVED_UNCHECKED, unsaved_findings(dsh)))
        finally:
            dsh.release()

    def _read_unsaved(self) -> None:
        findings = self._unsaved_findings()
        with self._publishing:
            self._publish(report=replace(self._state.report, unsaved=findings), has_read_unsaved=True)

    def _read_menu(self) -> None:
        """Deletes the marked sessions, forgets the records of deleted ones, and publishes the recent workspaces."""
        results = tuple(result.text for result in sessions.delete_marked(self.dsh))
        if results:
            self._listener.notify(Notice(msg("Sessions that were marked for deletion"), results))
        ids = {log.id for log in self.dsh.listing.logs}
        if self._session_ids is None or self._session_ids - ids:
            recording.forget_deleted_records(self.dsh)
        self._session_ids = ids
        recent = sessions.recent_workspaces(self.dsh)
        if recent != self._state.workspaces:
            self._publish(workspaces=recent)

    def _notify_with_unsaved_work(self, notice: Notice) -> None:
        """Adds the unsaved work to a notice about a quit. A click on the notice opens the popup, which lists it."""
        reading = Job("unsaved", self._unsaved_findings, _UNSAVED_LIMIT)
        count = sum(finding.kind is work.UNSAVED for finding in attempt(reading.result, ()))
        if count:
            text = plural(
                "{n} workspace has unsaved work. Click to save it.",
                "{n} workspaces have unsaved work. Click to save it.",
                count,
            )
            notice = replace(notice, lines=(*notice.lines, text))
        if notice.lines:
            self._listener.notify(notice)

    def refresh_all(self) -> None:
        """Asks for everything to be read again, the unsaved work too."""
        self._is_unsaved_stale = True
        self.monitor.refresh_all()

    def _announce(self, state: State) -> None:
        def check_archived() -> None:
            for session_id in archived:
                notice = archive_notice(session_id, self.dsh, is_done=True)
                if notice:
                    self._listener.notify(notice)

        for notice in self._notices.due(state):
            if notice.is_about_quit:
                Job("after-quit", functools.partial(self._notify_with_unsaved_work, notice))
            else:
                self._listener.notify(notice)
        archived = self._notices.newly_archived()
        if archived:
            Job("archived", check_archived)

    def _await_exit(self, host: Host) -> None:
        """Arranges for the checks to run as soon as this host exits."""

        def wait() -> None:
            wait_for_exit(host.pid)
            self._awaited.discard(key)
            self.monitor.request(urgent=True)

        key = (host.pid, host.started_at)
        if key not in self._awaited:
            self._awaited.add(key)
            Job("host-exit", wait)

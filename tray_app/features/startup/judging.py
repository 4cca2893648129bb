"""Turns what one test start showed into failures, each with the plugin that it points to."""

import re
from collections.abc import Callable, Iterator

from tray_app.dsh.profile import start_output
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartOutcome
from tray_app.dsh.profile.packages import OWN_SCOPE
from tray_app.dsh.profile.start_output import masked, owner_of
from tray_app.features.startup.history import Failure, Gap, Stage
from tray_app.features.startup.observing import Observation
from tray_app.features.startup.stock import StockFaults

_CONVERSATION: tuple[tuple[Stage, Gap], ...] = (("turn", "no-turn"), ("history", "no-history"))
_NAME = re.compile(r"[@\w][\w./-]*\w")
_ENTRY_ON_CARD = re.compile(r"^(\S+): .*", re.MULTILINE)


class Judge:
    """Judges one observation. `stock` is slow, so it is only called where a fault may be DSH's own."""

    def __init__(self, seen: Observation, examination: Examination, stock: Callable[[], StockFaults]) -> None:
        self._seen = seen
        self._examination = examination
        self._stock = stock
        self.gaps: list[Gap] = []
        self.failures = list(self._once_up() if seen.is_up else self._start())

    def _plugin_named_in(self, error: str) -> str | None:
        return owner_of(_NAME.findall(error), self._examination)

    def _start(self) -> Iterator[Failure]:
        output = self._seen.output
        plugin = start_output.suspect_of_failed_start(output, self._examination)
        said = start_output.error_summary(output, plugin, self._examination)
        yield Failure(StartOutcome.FAILS, "hang" if self._seen.hung else "start", plugin, said)

    def _once_up(self) -> Iterator[Failure]:
        yield from self._page()
        has_no_tools = not start_output.tools_work(self._seen.output) and not self._stock().tools_fail
        yield from self._session()
        if has_no_tools:
            yield Failure(StartOutcome.NO_TOOLS, "tools")
        else:
            yield from self._conversation()
        yield from self._rows()
        yield from self._presets()

    def _page(self) -> Iterator[Failure]:
        card = self._seen.reports.page_error
        if not card:
            return
        if self._stock().page_fails:
            self.gaps.append("stock-page")
            return
        entries = {match[1]: match[0] for match in _ENTRY_ON_CARD.finditer(card)}
        # If parts of DSH are on the card too, a plugin may only be waiting for those.
        is_clear = not any(name.startswith(OWN_SCOPE) for name in entries)
        plugin = owner_of(entries, self._examination) if is_clear else None
        line = next((line for name, line in entries.items() if self._examination.owners.get(name) == plugin), card)
        yield Failure(StartOutcome.UNUSABLE, "page", plugin, masked(line))

    def _session(self) -> Iterator[Failure]:
        reports = self._seen.reports
        error = reports.use_errors.get("session", "")
        if reports.login is not None and reports.is_done and not reports.use_errors:
            self.gaps.append("stock-session")
            return
        if reports.login is None or reports.use_errors.get("session") == "":
            return
        is_explained = any(fault.kind == "default-preset" for fault in self._examination.faults)
        if error and not is_explained and error == self._stock().use_errors.get("session"):
            self.gaps.append("stock-session")
            return
        preset = re.search(r"""[Uu]nknown agent preset:? ["']?([\w.-]+)|preset ["']([\w.-]+)""", error)
        name = (preset[1] or preset[2]) if preset else None
        yield Failure(StartOutcome.UNUSABLE, "session", self._plugin_named_in(error), error, name)

    def _conversation(self) -> Iterator[Failure]:
        """What also fails on a fresh profile is a fault of DSH or of the probe, and counts as not tried."""
        errors = self._seen.reports.use_errors
        if errors.get("session") != "":
            return
        for stage, gap in _CONVERSATION:
            error = errors.get(stage)
            if error is None or (error and self._stock().use_errors.get(stage) != ""):
                self.gaps.append(gap)
                return
            if error:
                yield Failure(StartOutcome.UNUSABLE, stage, self._plugin_named_in(error), error)
                return
        if errors.get("earlier"):
            yield Failure(StartOutcome.UNUSABLE, "earlier")

    def _is_dshs_own_fault(self, row: str) -> bool:
        release = self._examination.release
        if row in release.survey.inactive:
            return True
        return release.version != release.survey.version and row in self._stock().rows

    def _rows(self) -> Iterator[Failure]:
        """Yields a failure for each plugin that did not load or threw later, and one for all else that failed."""
        examination = self._examination
        output = self._seen.output
        errors: dict[str | None, str] = {}
        for part in self._seen.reports.failed_parts:
            plugin = owner_of((part.row, part.name), examination)
            if plugin or not self._is_dshs_own_fault(part.row):
                errors.setdefault(plugin, masked(part.error))
        for row in start_output.rows_in_trouble(output):
            plugin = owner_of([row], examination)
            if plugin or not self._is_dshs_own_fault(row):
                errors.setdefault(plugin, start_output.error_summary(output, plugin, examination))
        # DSH says nothing when it makes a missing manifest anew, or when one row takes another's place.
        if any(fault.kind in ("manifest-missing", "row-id") for fault in examination.faults):
            errors.setdefault(None, "")
        for plugin in sorted(errors, key=lambda plugin: plugin is None):
            yield Failure(StartOutcome.DEGRADED, "plugin", plugin, errors[plugin])

    def _presets(self) -> Iterator[Failure]:
        for preset, error in (self._seen.reports.preset_errors or {}).items():
            if error and preset not in self._stock().presets:
                yield Failure(StartOutcome.DEGRADED, "preset", self._plugin_named_in(error), masked(error), preset)

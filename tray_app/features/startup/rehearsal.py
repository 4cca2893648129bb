"""Rehearses a start: it really starts the user's DSH on a temporary copy of the profile, and tries to use it."""

import bisect
import functools
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh import throw_away
from tray_app.dsh.hosts import find_hosts
from tray_app.dsh.launches import DESKTOP_PROFILE
from tray_app.dsh.process_table import ProcessTable
from tray_app.dsh.profile.bundles import TEMPLATES, WEB_APP
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.dsh.profile.holders import HeldByHosts
from tray_app.features.startup import history, snapshots
from tray_app.features.startup.history import Failure, Gap, Rehearsal
from tray_app.features.startup.judging import Judge
from tray_app.features.startup.observing import Start, observe
from tray_app.features.startup.rehearsal_home import RehearsalHome, name_for_copy
from tray_app.features.startup.stock import TURN_TIMED_OUT, stock_faults
from tray_app.model.actions import Progress
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system import headless

# If no plugin is to blame for one of these, the session is damaged or the computer is busy.
_NEED_A_CULPRIT: dict[Failure, Gap] = {
    Failure(StartOutcome.UNUSABLE, "earlier"): "no-earlier",
    Failure(StartOutcome.UNUSABLE, "turn", said=TURN_TIMED_OUT): "no-turn",
}


def serves_a_page(examination: Examination) -> bool:
    """Whether the profile serves a web page, rather than the SDK.

    Raises Refused for a profile that cannot be started without a task or a terminal.
    """
    bundles = examination.bundles or TEMPLATES.get(examination.target.dir.name, (WEB_APP,))
    if WEB_APP not in bundles and any(TEMPLATES[name][-1] in bundles for name in ("sdk", "acp", "sdk-minimal")):
        return False
    if WEB_APP in bundles or examination.target.dir.name in ("web", DESKTOP_PROFILE):
        return True
    raise Refused(msg("only profiles that serve a page or the SDK can be started without a task"))


class _Rehearser:
    """Starts DSH on copies of one profile, as often as it takes to find every plugin that stops it."""

    def __init__(self, examination: Examination, held: HeldByHosts, progress: Progress, reopens: bool) -> None:
        """With `reopens`, each copy has one real session, which DSH must be able to load."""
        self._reopens = reopens
        self._examination = examination
        self._held = held
        self._progress = progress
        self._has_page = serves_a_page(examination)
        self._stock = functools.cache(lambda: stock_faults(examination, progress))
        release = examination.release
        self._is_page_known_to_fail = release.is_surveyed_wheel and not release.survey.has_working_page
        self._browser = None if self._is_page_known_to_fail else headless.find_browser()

    def _page_gaps(self, page_error: str | None) -> list[Gap]:
        if not self._has_page or page_error is not None:
            return []
        if self._is_page_known_to_fail:
            return ["stock-page"]
        return ["no-answer" if self._browser else "no-browser"]

    def try_without(self, without: Sequence[str], loads_page: bool = True) -> Rehearsal:
        """Starts DSH once, on a fresh copy in which these plugins are disabled."""
        examination = self._examination
        target = examination.target
        with throw_away.throw_away_folder() as root:
            self._progress.say(msg("Copying the profile…"))
            copy = RehearsalHome(examination, root, self._held, self._progress.stop_if_cancelled)
            copy.build(without)
            earlier_session = copy.add_recent_session() if self._reopens else ""
            text = (
                msg("Starting DSH without {names}…", names=tuple(without[:3]))
                if without
                else msg("Starting DSH on the copy…")
            )
            self._progress.say(text)
            start = Start(
                root=root,
                dsh=target.dsh,
                profile=name_for_copy(target),
                cwd=copy.cwd,
                patches=target.patches,
                has_page=self._has_page,
                browser=self._browser if loads_page else None,
                held_ports=frozenset(self._held.ports()),
                earlier_session=earlier_session,
            )
            seen = observe(start, self._progress)
        judge = Judge(seen, examination, self._stock)
        preset_errors = seen.reports.preset_errors
        gaps = [*judge.gaps, *self._page_gaps(seen.reports.page_error)]
        if self._has_page and seen.reports.login is None:
            gaps.append("no-session")
        uses = seen.reports.use_errors
        if earlier_session and uses.get("history") == "" and "earlier" not in uses:
            gaps.append("no-history")
        return Rehearsal(
            at=time.time() * 1000,
            failures=tuple(
                replace(failure, said=failure.said.replace(str(copy.home), str(target.home)))
                for failure in judge.failures
            ),
            gaps=tuple(gaps) if seen.is_up else (),
            presets=None
            if preset_errors is None
            else tuple(name for name, error in preset_errors.items() if not error),
            providers=seen.reports.providers,
            surroundings=examination.surroundings.state,
        )

    def _search(self, failure: Failure, found: list[str]) -> str | None:
        """Finds the plugin behind a failure that names none, by halving the list of those that are enabled."""
        suspects = [name for name in self._examination.enabled_plugins if name not in found]

        def fails_with(count: int) -> bool:
            result = self.try_without([*found, *suspects[count:]], loads_page=failure.stage == "page")
            return any(other.stage == failure.stage for other in result.failures)

        if not suspects or fails_with(0):
            return None
        first_to_fail = bisect.bisect_left(range(len(suspects)), True, lo=1, key=fails_with)
        if failure in _NEED_A_CULPRIT and not fails_with(first_to_fail):  # It may have been slow only once.
            return None
        return suspects[first_to_fail - 1]

    def _culprit(self, failure: Failure, found: list[str]) -> str | None:
        if failure.plugin and failure.plugin not in found:
            return failure.plugin
        explanations = [fault for fault in self._examination.faults if fault.outcome >= StartOutcome.NO_TOOLS]
        if any(fault.plugin is None for fault in explanations):  # Disabling plugins cannot fix a damaged file.
            return None
        named = next((fault.plugin for fault in explanations if fault.plugin not in found), None)
        return named or self._search(failure, found)

    def find_all_failures(self) -> Rehearsal:
        first = self.try_without(())
        latest = first
        failures: list[Failure] = []
        found: list[str] = []
        while latest.outcome >= StartOutcome.NO_TOOLS:
            worst = max(latest.failures, key=lambda failure: failure.outcome)
            culprit = self._culprit(worst, found)
            if culprit is None:
                break
            failures.append(replace(worst, plugin=culprit))
            found.append(culprit)
            try:
                latest = self.try_without(found)
            except Refused:  # What was found so far still holds.
                self._progress.stop_if_cancelled()
                return replace(first, failures=tuple(failures))
        failures += [failure for failure in latest.failures if failure.plugin not in found]
        gaps = [_NEED_A_CULPRIT[failure] for failure in failures if failure in _NEED_A_CULPRIT]
        failures = [failure for failure in failures if failure not in _NEED_A_CULPRIT]
        return replace(first, failures=tuple(sorted(failures, key=lambda it: -it.outcome)), gaps=(*first.gaps, *gaps))


def rehearse(
    target: StartTarget, progress: Progress, remember: bool = True, finds_culprits: bool = True, reopens: bool = False
) -> Rehearsal:
    """Starts DSH on a copy of the profile, and returns how that went.

    With `remember`, the result is stored, and a state that works is saved. If no rehearsal is possible, it raises a
    Problem that says why. `reopens` shows the plugins a real conversation, so it is not for a trial.
    """
    held = HeldByHosts.by(find_hosts(ProcessTable().scan(), target.home), target.home)
    files = target.read_state()
    examination = examine(target, held)
    if not target.dsh:
        raise Refused(msg("there is no dsh to run here; name one with --dsh or in the settings"))
    if examination.release.version is None:
        raise Refused(msg("{path} does not answer --version as DSH does", path=Path(target.dsh[-1])))
    rehearser = _Rehearser(examination, held, progress, reopens)
    rehearsal = rehearser.find_all_failures() if finds_culprits else rehearser.try_without(())
    if remember and examine(target, held).fingerprint == examination.fingerprint:
        history.remember_rehearsal(examination, rehearsal)
        if target.is_other_release:
            return rehearsal
        if rehearsal.outcome is StartOutcome.UNUSABLE:
            snapshots.mark_as_broken(target, files)
        elif (
            rehearsal.outcome < StartOutcome.NO_TOOLS
            and "no-session" not in rehearsal.gaps
            and files["package.json"] is not None
        ):
            snapshots.save_snapshot(target, "rehearsed", files)
    return rehearsal

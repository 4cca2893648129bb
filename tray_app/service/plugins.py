"""Finding plugins, and trying, keeping or discarding them."""

from collections.abc import Sequence
from pathlib import Path

from tray_app.features import startup, trials
from tray_app.model.actions import AnyAction
from tray_app.model.findings import Finding
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.model.views import PluginDetails, Suggestions, TrialEntry, TrialsDetails
from tray_app.service.base import Requests


class PluginRequests(Requests):
    def find_plugins(self, words: str) -> Suggestions:
        return trials.find_plugins(words, self._dsh.fresh())

    def trials(self) -> tuple[list[Finding], TrialsDetails]:
        dsh = self._dsh.fresh()
        return trials.APP_CHECK.run(dsh), trials.summary(dsh)

    def installed_plugins(self) -> list[PluginDetails]:
        return startup.installed_plugins(self._dsh.fresh())

    def switch_plugins(self, names: Sequence[str], is_enabled: bool, profile: Path | None = None) -> AnyAction:
        return startup.SwitchPlugins(self._dsh, tuple(names), is_enabled, profile)

    def trial_entries(self) -> list[TrialEntry]:
        return list(trials.trial_entries(self._dsh.fresh()))

    def try_plugin(self, spec: str, session: str | None, has_terminal: bool) -> AnyAction:
        """Returns the action that tries a plugin.

        Only a person can agree to a trial, so for any other caller the action leaves a request for one.
        """
        if has_terminal and not trials.is_called_by_an_agent():
            return trials.TryPlugin(self._dsh, spec, session)
        return trials.RequestTrial(self._dsh, spec, session)

    def try_from_tray(self, spec: str) -> AnyAction:
        return trials.TryPlugin(self._dsh, spec)

    def keep_plugin(self, name: str, session: str | None) -> AnyAction:
        if trials.is_called_by_an_agent():
            raise Refused(msg("only the user can keep a plugin, in the tray or in their own terminal"))
        return trials.KeepPlugin(self._dsh, name, session)

    def discard_plugin(self, name: str, session: str | None) -> AnyAction:
        return trials.DiscardPlugin(self._dsh, name, session)

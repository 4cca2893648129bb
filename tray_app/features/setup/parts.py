"""Installing and removing the companion, the skill and autostart. Nothing is set up without a yes."""

import contextlib
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.home import home_lock
from tray_app.features.setup import homes_used
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Touches, done
from tray_app.model.problems import Problem
from tray_app.model.text import Message, msg
from tray_app.model.views import AutostartStatus, Part, PartStatus


def status(part: Part, home: Path) -> tuple[PartStatus | AutostartStatus, bool, Message]:
    """Returns a part's details, whether it is set up, and a sentence that says so."""
    from tray_app.features.setup import autostart, companion_files, skill

    if part is Part.AUTOSTART:
        entry = autostart.status()
        if entry.enabled:
            return entry, True, msg("Closeout starts at login ({path}).", path=entry.path)
        return entry, False, msg("Closeout does not start at login.")
    details = (companion_files if part is Part.COMPANION else skill).status(home)
    if not details.installed:
        return details, False, msg("It is not installed in {home}.", home=home)
    if not details.current:
        return details, True, msg("Another version is installed; `closeout {name} install` updates it.", name=part)
    return details, True, msg("It is installed, in {path}", path=details.path)


def touched_by(part: Part, home: Path) -> Touches:
    from tray_app.features.setup import autostart, companion_files, skill

    if part is Part.AUTOSTART:
        return Touches(paths=autostart.own_files(), resources=("autostart",))
    if part is Part.SKILL:
        return Touches(paths=(skill.path(home).parent,))
    return Touches(paths=companion_files.paths(home))


class _Wording(Struct, frozen=True):
    title: Message
    lines: tuple[Message, ...]
    verb: Message


class SetUp(Action[Plan], frozen=True):
    """Installs one part, or removes it if `is_wanted` is false."""

    part: Part
    home: Path
    is_wanted: bool = True

    @property
    def label(self) -> Message:
        return msg("Install…")

    @property
    def key(self) -> str:
        return f"set up {self.part} {self.home}"

    def _install_wording(self) -> _Wording:
        if self.part is Part.AUTOSTART:
            why = msg("Closeout can only protect a quit while it is running.")
            return _Wording(msg("Start Closeout whenever you log in"), lines=(why,), verb=msg("&Start at login"))
        if self.part is Part.SKILL:
            why = msg("The skill that tells DSH's agent how to use Closeout.")
            return _Wording(msg("Install the skill"), lines=(why,), verb=msg("&Install"))
        why = msg(
            "With its companion plugin, Closeout can see DSH's jobs, terminals and open approvals, and stop a "
            "quit that would lose work."
        )
        how = msg(
            "This adds one row to {file}. You can remove it in Settings at any time.",
            file=self.home / "cordis.patch.yml",
        )
        return _Wording(msg("Install the companion"), lines=(why, how), verb=msg("&Install"))

    def plan(self) -> Plan:
        touches = touched_by(self.part, self.home)
        if not self.is_wanted:
            return Plan(title=msg("Remove: {name}", name=self.part), touches=touches, consent=Consent.NAMED)
        wording = self._install_wording()
        return Plan(title=wording.title, lines=wording.lines, touches=touches, consent=Consent.NAMED, verb=wording.verb)

    def run(self, plan: Plan, progress: Progress) -> Result:
        from tray_app.features.setup import autostart, companion_files, skill

        if self.part is Part.AUTOSTART:
            if self.is_wanted:
                autostart.install()
            else:
                autostart.remove()
        else:
            files = companion_files if self.part is Part.COMPANION else skill
            if self.is_wanted:
                homes_used.remember(self.home)
            with home_lock(self.home):
                if self.is_wanted:
                    files.install(self.home)
                else:
                    files.remove(self.home)
        details, _, text = status(self.part, self.home)
        return done(text, details=details)


def update_installed(main_home: Path) -> None:
    """Brings the companion and the skill up to date, wherever the user has installed them."""
    for home in dict.fromkeys([main_home, *homes_used.recall()]):
        for part in (Part.COMPANION, Part.SKILL):
            with contextlib.suppress(OSError, Problem):  # The report then says that it needs an update.
                details, is_installed, _ = status(part, home)
                if is_installed and isinstance(details, PartStatus) and not details.current:
                    setting_up = SetUp(part, home)
                    setting_up.run(setting_up.plan(), Progress())

"""Which files matter, each for which topic."""

import sys
from collections.abc import Iterator

from tray_app import folders
from tray_app.browser.daemon import bsk_home
from tray_app.browser.journal import journal_root
from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt
from tray_app.dsh import trials
from tray_app.dsh.companion import cards_folder
from tray_app.watch.files import Interest

EVERYTHING, LIVE, SESSIONS, PROFILE, BROWSER, HOME = "everything", "live", "sessions", "profile", "browser", "home"

# Linux needs a watch for each session, from a budget that DSH draws on too. Its oldest default is 8,192.
MAX_WATCHED_SESSIONS = 2500


def has_too_many_sessions(facts: AppFacts) -> bool:
    listing = facts.latest("listing")
    return sys.platform == "linux" and bool(listing) and len(listing.logs) > MAX_WATCHED_SESSIONS


def interests(facts: AppFacts) -> Iterator[Interest]:
    yield Interest(EVERYTHING, folders.config(), names=("settings.json",))
    yield Interest(PROFILE, folders.data(), names=("rehearsals.json",))
    yield Interest(HOME, trials.folder())
    yield Interest(BROWSER, bsk_home(), names=("daemon.json",), is_home=True)
    yield Interest(BROWSER, journal_root(), recursive=True)
    yield Interest(HOME, facts.restart_folder, names=("pending-restart.json", "restart-result.json"))
    for home in attempt(lambda: facts.homes, [facts.home]):
        yield Interest(
            PROFILE, home, names=("cordis.patch.yml", "settings.yaml", ".credentials.yaml", ".env"), is_home=True
        )
        yield Interest(PROFILE, home / "profiles")
        yield Interest(HOME, home / "storages", names=("workspace.json",))
        yield Interest(PROFILE, home / "storages", names=("workspace.json",))
        yield Interest(LIVE, cards_folder(home))
        yield Interest(SESSIONS, home / "sessions", recursive=not has_too_many_sessions(facts))
    for target in attempt(lambda: facts.targets, []):
        yield Interest(PROFILE, target.dir, names=("package.json", "cordis.patch.yml", "compatibility.json"))
        yield Interest(LIVE, target.dir, names=("cordis.yml",))  # which every start rewrites
        yield Interest(PROFILE, target.dir / "node_modules")
        if target.cwd:
            yield Interest(PROFILE, target.cwd, names=(".env",))
        yield from (Interest(PROFILE, patch.parent, names=(patch.name,)) for patch in target.patches)

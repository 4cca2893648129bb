"""Leaves DSH and the user's login as Closeout found them."""

import shutil
from collections.abc import Callable
from functools import partial

from tray_app import folders
from tray_app.actions import autostart, companion, homes_used, skill
from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt
from tray_app.system import error_log, instance
from tray_app.text import Message, msg


def uninstall(facts: AppFacts, purge: bool) -> list[Message]:
    """Carries on past a step that fails, and returns what did."""
    problems = [] if instance.quit_running_tray() else [msg("the running tray did not quit")]
    steps: list[Callable[[], None]] = [autostart.forget]
    for home in dict.fromkeys([*attempt(lambda: facts.homes, [facts.home]), *homes_used.recall()]):
        steps.append(partial(companion.remove, home))
        if attempt(partial(skill.status, home), {}).get("installed"):
            steps.append(partial(skill.remove, home))
    for step in steps:
        try:
            step()
        except Exception as error:
            problems.append(error_log.explain(error))
    for folder in (folders.cache(), folders.config(), folders.data(), folders.log())[: 4 if purge else 1]:
        shutil.rmtree(folder, ignore_errors=True)
    return problems

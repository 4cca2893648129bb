"""Tells whether something that was left running comes from a DSH home that Closeout checks."""

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.home import chosen_home, default_home
from tray_app.dsh.process_table import Origin
from tray_app.dsh.session_facts import logs_by_id
from tray_app.system.files import canonical


def is_of_a_watched_home(origin: Origin, dsh: DshFacts) -> bool:
    """Every home counts, unless the user has chosen one."""
    chosen = chosen_home(dsh.settings)
    if not chosen:
        return True
    if origin.home or not origin.session:
        return canonical(origin.home or default_home()) == canonical(chosen)
    return origin.session in logs_by_id(dsh)

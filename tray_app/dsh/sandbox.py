"""Whether this command was run by an agent from inside DSH's sandbox."""

import os

from tray_app.model.text import Message, msg
from tray_app.system import folders

RELAYED = "CLOSEOUT_RELAYED"  # marks a command that the tray runs for such an agent
HIDES_PROCESSES = msg(
    "DSH's sandbox hides them; start Closeout's tray, or have the user approve this command outside the sandbox"
)


def is_agents_shell() -> bool:
    return bool(os.environ.get("DSH_SHELL"))


def is_shut_in() -> bool:
    """Each system's sandbox hides something else. All of them forbid writing outside the workspace."""
    if not is_agents_shell():
        return False
    try:
        folders.cache().mkdir(parents=True, exist_ok=True, mode=0o700)
        (folders.cache() / "writable").open("ab").close()
    except OSError:
        return True
    return False


def is_relayed() -> bool:
    return RELAYED in os.environ


def with_sandbox_hint(cause: Message) -> Message:
    hinted = msg("{cause}. This ran in DSH's sandbox: the user can approve it outside, or use Closeout's window")
    return hinted.filled(cause=cause) if is_shut_in() else cause

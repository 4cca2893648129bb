"""Whether this command was run by an agent from inside DSH's sandbox."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tray_app.model.text import Message, msg
from tray_app.system import folders
from tray_app.system.private_folders import private_folder

RELAYED = "CLOSEOUT_RELAYED"  # marks a command that the tray runs for such an agent
HIDES_PROCESSES = msg(
    "DSH's sandbox hides them; start Closeout's tray, or have the user approve this command outside the sandbox"
)


def is_agents_shell() -> bool:
    return bool(os.environ.get("DSH_SHELL"))


def is_sandboxed() -> bool:
    """Whether this process is in DSH's sandbox. It tests a write outside the workspace, which all systems forbid."""
    if not is_agents_shell():
        return False
    try:
        folders.cache().mkdir(parents=True, exist_ok=True, mode=0o700)
        (folders.cache() / "writable").open("ab").close()
    except OSError:
        return True
    return False


@contextlib.contextmanager
def temporary_folder(kind: str, before_removal: Callable[[Path], None] = lambda _: None) -> Iterator[Path]:
    """Yields a temporary folder that no agent can write to.

    Inside the sandbox any folder will do, since what runs from it stays in the sandbox.
    """
    if not is_sandboxed():
        with private_folder(kind, before_removal) as private:
            yield private
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix=f"closeout-{kind}-", ignore_cleanup_errors=True) as name:
        try:
            yield Path(name).resolve()
        finally:
            before_removal(Path(name).resolve())


def is_relayed() -> bool:
    return RELAYED in os.environ


def with_sandbox_hint(cause: Message) -> Message:
    """Adds advice to the cause of a failure if this process is in the sandbox."""
    hinted = msg("{cause}. This ran in DSH's sandbox: the user can approve it outside, or use Closeout's window")
    return hinted.filled(cause=cause) if is_sandboxed() else cause

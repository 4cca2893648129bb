"""Everything that the tray or the command can ask or do. Nothing in this package imports Qt or prints."""

from collections.abc import Callable, Sequence

from tray_app.engine.jobs import Job
from tray_app.features import relay
from tray_app.service.requests import Service
from tray_app.service.tray import TrayService, in_job
from tray_app.system import programs
from tray_app.system.error_log import explain
from tray_app.system.programs import find as find_program
from tray_app.system.programs import restore_users_environment
from tray_app.system.sandbox import is_sandboxed, with_sandbox_hint

__all__ = [
    "Service",
    "TrayService",
    "answer_later_launches",
    "ask_tray_if_sandboxed",
    "explain",
    "find_program",
    "in_job",
    "quit_running_tray",
    "restore_users_environment",
    "run_as_sole_tray",
    "with_sandbox_hint",
]


def run_as_sole_tray(run: Callable[[], int], request: str | None) -> int | None:
    """Calls `run` and returns its exit code. If another tray runs, sends it the request and returns None."""
    from tray_app.system import allocator, instance
    from tray_app.system.lock import Busy

    allocator.share_one_heap()
    try:
        with instance.sole_tray():
            return run()
    except Busy:
        if request is None or instance.tell(request):
            return None
        raise


def ask_tray_if_sandboxed(words: Sequence[str]) -> programs.Finished | None:
    """Inside a sandbox, asks the tray to run the command. None means that the caller must run it itself."""
    if not is_sandboxed():
        return None
    return relay.ask(words)


def answer_later_launches(on_request: Callable[[str], None]) -> None:
    """Listens in the background for the requests that later launches of the tray send to this one."""
    from tray_app.system import instance

    Job("instance", lambda: instance.serve(on_request))


def quit_running_tray() -> bool:
    from tray_app.system import instance

    return instance.quit_running_tray()

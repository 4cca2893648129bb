"""All that the tray or the command can ask or do. Nothing here imports Qt, or prints."""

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
    "ask_tray_if_shut_in",
    "explain",
    "find_program",
    "in_job",
    "quit_running_tray",
    "restore_users_environment",
    "run_as_sole_tray",
    "with_sandbox_hint",
]


def run_as_sole_tray(run: Callable[[], int], request: str | None) -> int | None:
    """`run`'s exit code; None if another tray runs, which is then given the request."""
    from tray_app.system import instance
    from tray_app.system.lock import Busy

    try:
        with instance.sole_tray():
            return run()
    except Busy:
        if request is None or instance.tell(request):
            return None
        raise


def ask_tray_if_sandboxed(words: Sequence[str]) -> programs.Finished | None:
    if not is_sandboxed():
        return None
    return relay.ask(words)


def answer_later_launches(on_request: Callable[[str], None]) -> None:
    from tray_app.system import instance

    Job("instance", lambda: instance.serve(on_request))


def quit_running_tray() -> bool:
    from tray_app.system import instance

    return instance.quit_running_tray()

"""Runs `dsh plugin`, which changes a profile's packages through pnpm."""

import os
import re
import threading

from tray_app.dsh.desktop_app import run_dsh
from tray_app.dsh.profile.faults import StartTarget
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system import programs

TIME_LIMIT = 600
_ERROR_CODE = re.compile(r"\bERR_PNPM_\w+|\bE[A-Z]{5,}\b")
_FILE_IN_USE = re.compile(r"\b(EPERM|EBUSY)\b")
_FOR_A_TRIAL = {"npm_config_ignore_scripts": "true", "npm_config_fetch_retries": "0"}


def run_plugin_command(target: StartTarget, cancel: threading.Event, *arguments: str, is_trial: bool = False) -> None:
    """Runs `dsh plugin` with these arguments, and raises Refused if it fails.

    pnpm's output may hold a registry's token, so only its error code is passed on.
    """
    command = [*target.dsh, "plugin", "--profile", target.dir.name, *arguments]
    # pnpm needs the same store and registry as in the user's terminal. PATH has the terminal's folders already.
    environment = programs.login_environment() | {"PATH": os.environ.get("PATH", os.defpath)}
    environment |= {"DSH_HOME": str(target.home)} | (_FOR_A_TRIAL if is_trial else {})
    finished = run_dsh(command, TIME_LIMIT, environment, cwd=target.dir, cancel=cancel)
    if not finished.code:
        return
    output = finished.output + finished.errors
    if "incompatible" in output:
        raise Refused(msg("DSH refused it, because it is made for another release"))
    if _FILE_IN_USE.search(output):
        raise Refused(msg("pnpm could not replace a file of the profile. If DSH is running, quit it and try again"))
    code = _ERROR_CODE.search(output)
    raise Refused(msg("pnpm failed ({code})", code=code[0] if code else finished.code))

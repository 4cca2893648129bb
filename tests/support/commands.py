"""An agent's commands, in the shell that DSH has on this system: bash, or PowerShell on Windows."""

import socket
import sys

from tests.support.mock_model import call

IS_POWERSHELL = sys.platform == "win32"


def shell(command, description="Run", **more):
    return call("pwsh" if IS_POWERSHELL else "bash", command=command, description=description, **more)


def job(command):
    return shell(command, "A long job", run_in_background=True)


def program(path):
    return f"& '{path}'" if IS_POWERSHELL else f"'{path}'"


def wait_for(file):
    if IS_POWERSHELL:
        return f"while (-not (Test-Path {file})) {{ sleep 0.1 }}"
    return f"until [ -e {file} ]; do sleep 0.1; done"


def server(port):
    return f"{program(sys.executable)} -m http.server --bind 127.0.0.1 {port}"


def detached_server(port):
    if IS_POWERSHELL:
        words = f"-m http.server --bind 127.0.0.1 {port}"
        return f"Start-Process '{sys.executable}' -ArgumentList '{words}' -WindowStyle Hidden"
    return f"setsid nohup {server(port)} > /dev/null 2>&1 & sleep 1"


def is_served(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0

import os
import sys

import pytest

from tests.support import places
from tests.support.desktop import Desktop, WindowsDesktop
from tests.support.web_host import WebHost
from tray_app.dsh.facts import DshFacts
from tray_app.system.processes import kill


@pytest.fixture(autouse=True)
def no_dsh_is_left(isolated, tmp_path):
    """Closeout may have started one. On Windows it can only quit that through the companion."""
    yield
    for host in DshFacts().all_hosts if sys.platform == "win32" else ():
        if host.home.is_relative_to(tmp_path) and host.process():
            kill([host.process()])


@pytest.fixture
def desktop(tmp_path, stack):
    def start(kind="sni"):
        screen = (WindowsDesktop if sys.platform == "win32" else Desktop)(kind, tmp_path, stack)
        stack.callback(lambda: print("Last on the screen:", screen.screen))  # pytest shows it if the test fails.
        return screen

    return start


@pytest.fixture
def web(home, workspace, model, stack):
    return lambda release=places.NEWEST, **options: stack.enter_context(
        WebHost(release, home, workspace, model, **options)
    )


@pytest.fixture(params=[*places.RELEASES, places.FROM_NPM])
def any_release(request, monkeypatch):
    if request.param == places.FROM_NPM:  # which needs a newer Node than Debian's
        monkeypatch.setenv("PATH", f"{places.TOOLS / 'node' / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return request.param


def _is_journey(item):
    """A journey runs by default: on the newest DSH, and only with the parameters that its mark names."""
    mark = item.get_closest_marker("journey")
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if mark is None or any(parameters.get(name, places.NEWEST) != places.NEWEST for name in ("release", "any_release")):
        return False
    return all(parameters[name] == value for name, value in mark.kwargs.items())


def pytest_itemcollected(item):
    if not _is_journey(item):
        item.add_marker(pytest.mark.slow)
    if sys.platform == "win32" and "desktop" in item.fixturenames:  # There, all tests share one pointer.
        item.add_marker(pytest.mark.xdist_group("desktop"))

import os

import pytest

from tests.support import places
from tests.support.desktop import Desktop
from tests.support.web_host import WebHost


@pytest.fixture
def desktop(tmp_path, stack):
    return lambda kind="sni": Desktop(kind, tmp_path, stack)


@pytest.fixture
def web(home, workspace, model, stack):
    return lambda release=places.NEWEST, **options: stack.enter_context(
        WebHost(release, home, workspace, model, **options)
    )


@pytest.fixture(params=[*places.RELEASES, pytest.param(places.FROM_NPM, marks=pytest.mark.slow)])
def any_release(request, monkeypatch):
    if request.param == places.FROM_NPM:  # which needs a newer Node than Debian's
        monkeypatch.setenv("PATH", f"{places.TOOLS / 'node' / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return request.param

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

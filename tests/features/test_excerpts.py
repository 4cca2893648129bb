import pytest

from tests.support import profile_states
from tray_app.dsh.profile.faults import StartTarget
from tray_app.features.startup.excerpts import restore_diff


def shown(line, home):
    target = StartTarget(home, profile_states.build("stock", home).dir)
    present = target.read_state()
    return restore_diff(target, present, present | {"cordis.patch.yml": line.encode()})


@pytest.mark.parametrize(
    "line",
    [
        'args: ["--token", "hunter"]',
        "args: [--password, hunter]",
        '"hunter",',
        "  - hunter",
        "DB_PW: hunter",
        "url: https://example.invalid/hooks/hunter",
        "# the key is hunter",
        "- {id: mine, config: {key: hunter}}",
    ],
)
def test_a_value_that_is_not_known_to_be_harmless_is_masked(line, home):
    assert "hunter" not in shown(line, home)


@pytest.mark.parametrize(
    "line", ["- id: webserver", "    port: 3090", '"dsh-maps": "^1.2.0",', '"@deepseek-ai/dsh-base",']
)
def test_names_and_versions_are_shown(line, home):
    assert f"+{line}" in shown(line, home)

"""Listing, disabling and enabling the installed plugins, and what the files tell of them."""

import pytest

from tests.support import (
    home_states,  # noqa: F401 (it registers its states)
    places,
    profile_states,
    unusable_states,
)
from tests.support.profile_states import insert, write


@pytest.fixture(autouse=True)
def no_dsh_to_rehearse_with(monkeypatch):
    monkeypatch.setenv("PATH", "")


def enabled(closeout):
    return {plugin["name"]: plugin["enabled"] for plugin in closeout("plugin")["installed"]}


@pytest.mark.parametrize("name", ["dsh-demo", "mine"])
def test_a_plugin_is_disabled_and_enabled_again_and_the_files_are_as_before(name, home, closeout):
    case = profile_states.build("one_plugin", home)
    write(case.dir / "mine.mjs", "export function apply() {}")
    write(case.patch, "# my notes\n" + insert("mine", "./mine.mjs"))
    before = places.tree(home)
    assert closeout("plugin", "disable", name, "--yes").code == 0
    assert enabled(closeout) == {"dsh-demo": name != "dsh-demo", "mine": name != "mine"}
    assert closeout("profile", "check")["verdict"] == "safe-exit"
    assert closeout("plugin", "enable", name, "--yes").code == 0
    assert places.tree(home) == before


def test_an_unknown_name_changes_nothing(home, closeout):
    profile_states.build("one_plugin", home)
    before = places.tree(home)
    assert closeout("plugin", "disable", "dsh-demo", "dsh-typo", "--yes").code == 1
    assert places.tree(home) == before


@pytest.mark.parametrize(
    ("state", "release", "starts"),
    [
        (unusable_states.default_preset_gone, places.OLDER, False),
        (unusable_states.default_preset_gone, places.NEWEST, True),
        (unusable_states.default_preset_gone_in_patch, places.NEWEST, False),
    ],
)
def test_the_files_show_a_missing_default_preset(state, release, starts, home, closeout, tmp_path):
    unusable_states.build(state, home)
    dsh = places.stand_in_for(release, tmp_path / "wheel")
    assert closeout("profile", "check", "--dsh", dsh)["profile"]["ok"] is starts


def test_a_linked_plugin_may_import_what_it_declares_as_a_peer(home, closeout, tmp_path):
    profile_states.build("linked_plugin_imports_host", home)
    profile_states.rewrite(
        home / "sources/dsh-demo/package.json",
        lambda text: text.replace("{", f'{{"peerDependencies": {{"{profile_states.TOOLS}": "*"}},', 1),
    )
    dsh = places.stand_in_for(places.NEWEST, tmp_path / "wheel")
    assert closeout("profile", "check", "--dsh", dsh)["profile"]["outcome"] == "boots"

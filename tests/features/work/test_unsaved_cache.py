import pytest

from tests.support.repos import git
from tray_app.dsh.facts import DshFacts
from tray_app.features.quit.report import unsaved_work
from tray_app.features.work import unsaved_cache

pytestmark = pytest.mark.thorough


def test_a_session_is_judged_again_only_when_something_has_changed(agent, workspace, monkeypatch):
    judged = []
    judge = unsaved_cache._judge
    monkeypatch.setattr(unsaved_cache, "_judge", lambda sessions, dsh: judged.append(1) or judge(sessions, dsh))
    cache = unsaved_cache.UnsavedCache()

    def files():
        return [name for item in unsaved_work(DshFacts(), cache).items for name in item.files]

    with agent.call():
        (workspace / "main.py").write_text("new\n")
    assert (files(), files(), len(judged)) == (["main.py"], ["main.py"], 1)
    git(workspace, "checkout", ".")
    assert (files(), files(), len(judged)) == ([], [], 2)

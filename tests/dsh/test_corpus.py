"""Every recorded home reads as its expected.json says."""

import json

import pytest

from tests.support import places
from tray_app.dsh.activity import Activity
from tray_app.dsh.digests import Digests
from tray_app.dsh.home import workspace_store
from tray_app.dsh.sessions import SessionStore
from tray_app.features.attribution.ownership import Actor, Ownership
from tray_app.system.files import canonical, within

NOT_READ = {"nested_calls", "model_replies", "last_total_tokens", "open_todos", "torn_tail"}
SCENARIOS = sorted(f"{path.parent.parent.name}/{path.parent.name}" for path in places.CORPUS.glob("*/*/expected.json"))


@pytest.mark.parametrize("scenario", SCENARIOS or ["absent"])
def test_a_recorded_home_reads_as_expected(scenario):
    home = places.corpus() / scenario
    expected = {session["id"]: session for session in json.loads((home / "expected.json").read_bytes())["sessions"]}
    for _ in ("cold", "from the index"):
        store = SessionStore()
        sessions = store.read(store.listing([home / "sessions"]).logs).sessions
        assert {session.id for session in sessions} == set(expected)
        for session in sessions:
            wanted = {key: value for key, value in expected[session.id].items() if key not in NOT_READ}
            summary = session.summary
            [activity] = Digests(Activity).read([session.log])
            ownership = Ownership([Actor(activity)])
            assert set(ownership.named) == set(map(canonical, wanted.pop("written_paths")))
            for repository in map(canonical, wanted.pop("written_repos", ())):
                assert any(within(place, repository) for place in ownership.named)
            if "running_jobs" in wanted:  # their command lines may hold secrets, so only their number is kept
                assert len(activity.jobs) == len(wanted.pop("running_jobs"))
            found = {
                "id": session.id,
                "format_version": session.header.version,
                "cwd": session.header.cwd,
                "title": summary.title,
                "parent": session.header.parent_session,
                "delegation_depth": session.header.delegation_depth,
                "tool_calls": summary.calls,
                "turns": summary.turns,
                "last_turn_end": summary.last_turn_end,
                "turn_open": summary.turn_open,
                "goal": summary.goal,
                "max_total_tokens": summary.max_tokens,
                "open_approvals": len(summary.open_approvals),
                "open_questions": len(summary.open_questions),
                "queued_prompts": sum(summary.queued.values()),
                "active_schedules": len(summary.reminders),
                "archived": session.id in workspace_store(home).overall.archived_session_ids,
            }
            assert {key: found[key] for key in wanted} == wanted
        store.save()

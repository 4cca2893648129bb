"""Runs the stand-in BrowserSkill daemon and writes the start journal that a DSH plugin would."""

import json
import os
import sys
import uuid

from tests.support.logs import now
from tests.support.places import until


class Bsk:
    def __init__(self, home, spawn):
        self.home = home
        self._spawn = spawn
        self.process = None

    def seed(self, *sessions, version="0.3.1"):
        self.home.mkdir(exist_ok=True)
        (self.home / "seed.json").write_text(json.dumps({"version": version, "sessions": sessions}))
        if self.process is None:
            (self.home / "daemon.json").unlink(missing_ok=True)
            self.process = self._spawn(
                sys.executable, "-m", "tests.support.fake_bsk", self.home, self.home / "seed.json"
            )
            until((self.home / "daemon.json").exists)

    def journalled(self, name, cleanup=True, pid=None, owners=(), **session):
        """A window for the seed, with its record in the journal."""
        token = f"{now() + 300_000}:{uuid.uuid4()}"
        folder = self.home / "dsh-starts" / ("a" * 24) / f"{pid or os.getpid()}-{uuid.uuid4()}"
        folder.mkdir(parents=True)
        record = {"requestId": token, "owners": owners, "startedAtMs": now(), "cleanup": cleanup}
        (folder / "requests.json").write_text(json.dumps([record]))
        return {"session_id": name, "request_id": token, **session}

    def stops(self):
        """The id or token of every request that could have closed a window."""
        requests = map(json.loads, (self.home / "fake-requests.jsonl").read_text().splitlines())
        return [
            params.get("session_id") or params.get("request_id") or "ALL"
            for request in requests
            if "stop" in request["method"] or request.get("params", {}).get("action") == "cancel"
            for params in [request.get("params", {})]
        ]

"""Writes session logs in DSH's format 4."""

import json
import os
import time
import uuid

import zstandard

from tray_app.dsh.profile.log_layout import workspace_key


def now():
    return int(time.time() * 1000)


def frame(*rows):
    lines = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    return zstandard.ZstdCompressor(write_checksum=True).compress(lines.encode())


class Log:
    """Events carry the present time, or with `minutes_ago` a clock that starts back then."""

    def __init__(self, home, cwd="/srv/ws", title="Fix login", minutes_ago=0, parent=None, **header):
        self.id = header.pop("id", None) or ("" if parent else "session-") + str(uuid.uuid4())
        self.path = (
            home / "sessions" / workspace_key(str(cwd)) / self.id / f"session.v{header.get('version', 4)}.jsonl.zstd"
        )
        self.path.parent.mkdir(parents=True)
        self.clock = now() - minutes_ago * 60_000 if minutes_ago else None
        self._seq = -1
        child = {"parentSession": parent.id, "origin": "subagent", "delegationDepth": 1} if parent else {}
        first = {"type": "session", "version": 4, "id": self.id, "createdAt": self.time, "cwd": str(cwd)}
        self.path.write_bytes(frame(first | child | header))
        self.add("turn/start", turn=1)
        self.add("session/title", title=title, messageSeqs=[], source={"kind": "user"})

    @property
    def time(self):
        return self.clock or now()

    def add(self, type, **data):
        self._seq += 1
        with self.path.open("ab") as file:
            file.write(frame({"type": type, "seq": self._seq, "time": self.time, "data": data}))
        if self.clock:
            os.utime(self.path, (self.clock / 1000,) * 2)
        return self

    def call(self, name, **arguments):
        self.last_call = f"call_{self._seq}"
        return self.add("tool/call", callId=self.last_call, name=name, arguments=json.dumps(arguments))

    def result(self, text="ok", code=None):
        message = {
            "source": {"callId": self.last_call},
            "content": [{"type": "text", "text": text}],
            "isError": bool(code),
        }
        return self.add("tool/result", message=message, **({"error": {"code": code}} if code else {}))

    def calls(self, count):
        for _ in range(count):
            self.call("read", file_path="notes.txt")
        return self

    def end(self, kind="completed"):
        return self.add("turn/end", reason={"kind": kind})

    def write(self, path, content="x"):
        """Really writes the file, as the file tool would."""
        self.call("write", file_path=str(path), content=content)
        outcome = "Updated" if path.exists() else "Created"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        return self.result(f"<content>\n{outcome} file\n</content>")

    def shell(self, command, effect=lambda: None, **arguments):
        """`effect` happens between the call and its result."""
        self.call("bash", command=command, description="Run it", **arguments)
        effect()
        return self.result()


def unfinished(home):
    return Log(home).calls(50).end("error")


def archive(home, *session_ids):
    (home / "storages").mkdir(exist_ok=True)
    store = {"unit": {"name": "workspace", "version": 2}, "global": {"archivedSessionIds": session_ids}}
    (home / "storages" / "workspace.json").write_text(json.dumps(store))

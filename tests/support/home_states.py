"""States of the home around a profile: locks, stores, package folders and logs. Importing this registers them."""

import json
from pathlib import Path
from typing import Any

import zstandard

from tests.support.profile_states import SECOND_COPY, TOOLS, Case, case, insert, package, rewrite, write, write_json

FIXED_PORT = 39410  # record that state with --port set to this
GONE_PID = 4999999  # above the highest pid that Linux or macOS hands out
KEY_STORE = "@deepseek-ai/dsh-credentials-local"
SESSION = "session-00000000-0000-4000-8000-000000000001"
MOMENT = "2026-09-01T08:00:00.000Z"


def frame(data: bytes) -> bytes:
    return zstandard.compress(data)


def log_parts(cwd: str = "/srv/ws/demo") -> list[bytes]:
    """The header and the events of a short session in format 3, which both releases read."""
    header = {
        "type": "session",
        "version": 3,
        "id": SESSION,
        "createdAt": 1788249600000,
        "cwd": cwd,
        "isSeeded": False,
        "delegationDepth": 0,
    }
    events = [
        {"type": "turn/start", "seq": 0, "time": 1788249600001, "data": {"turn": 1}},
        {"type": "turn/end", "seq": 1, "time": 1788249600002, "data": {"turn": 1, "reason": {"kind": "completed"}}},
    ]
    return [
        "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode() for rows in ([header], events)
    ]


def put_log(
    c: Case, data: bytes | None = None, folder: str = "--srv-ws-demo--", name: str = "session.v3.jsonl.zstd"
) -> Path:
    path = c.home / "sessions" / folder / SESSION / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(map(frame, log_parts())) if data is None else data)
    return path


def record(name: str = "demo", **changes: Any) -> dict[str, Any]:
    return {
        "path": f"/srv/ws/{name}",
        "title": name,
        "sessionIds": [],
        "createdAt": MOMENT,
        "updatedAt": MOMENT,
        **changes,
    }


def put_workspaces(c: Case, *records: dict[str, Any], **changes: Any) -> None:
    table = {f"00000000-0000-4000-8000-00000000010{number}": row for number, row in enumerate(records)}
    state = {"initialized": True, "workspaceIds": list(table), "archivedSessionIds": [], **changes}
    write_json(
        c.home / "storages" / "workspace.json",
        {"unit": {"name": "workspace", "version": 2}, "global": state, "tables": {"workspaces": table}},
    )


def put_key_store(c: Case, text: str = "version: 1\nrefs:\n  DEMO_KEY: placeholder\n", mode: int = 0o600) -> None:
    write(c.home / ".credentials.yaml", text)
    (c.home / ".credentials.yaml").chmod(mode)


def switch_off(row_id: str) -> str:
    return f"- id: {row_id}\n  disabled: true\n"


# Patches that change the core


@case
def providers_swapped_by_user(c: Case) -> None:
    """The user's patch switches off the model and key store rows and inserts the same services under other ids."""
    swaps = {"llm": "@deepseek-ai/dsh-llm", "credentials": KEY_STORE}
    write(c.patch, "".join(switch_off(row) + insert(f"my-{row}", name) for row, name in swaps.items()))


@case
def js_reads_file_in_home(c: Case) -> None:
    """A !!js expression takes the persona from a text file in the DSH home."""
    write(c.home / "persona.txt", "You are a careful assistant.\n")
    read = "process.getBuiltinModule('node:fs').readFileSync(dshHomePath('persona.txt'), 'utf8')"
    write(c.patch, f"- id: system-prompt\n  config:\n    personaPrefix: !!js {read}\n")


@case
def port_fixed_in_patch(c: Case) -> None:
    """The patch gives the web server a literal port; ask the product while the running DSH holds FIXED_PORT."""
    write(c.patch, f"- id: webserver\n  config:\n    host: 127.0.0.1\n    port: {FIXED_PORT}\n")


# Locks


@case
def key_store_lock_stale(c: Case) -> None:
    """The key store's lock names a process that is gone."""
    put_key_store(c)
    write(c.home / ".credentials.yaml.lock", f"{GONE_PID}\n")


@case
def key_store_lock_empty(c: Case) -> None:
    """The key store's lock is a file of zero bytes."""
    put_key_store(c)
    write(c.home / ".credentials.yaml.lock", "")


@case
def plugin_lock_stale(c: Case) -> None:
    """A plugin takes a lock of its own in the DSH home while being applied, and an earlier run left that file."""
    head = "import { mkdirSync, rmSync, writeFileSync } from 'node:fs'\n"
    head += "const folder = process.env.DSH_HOME + '/demo', lock = folder + '/board.lock'"
    body = "mkdirSync(folder, { recursive: true }); "
    body += "writeFileSync(lock, `${process.pid}\\n`, { flag: 'wx' }); ctx.effect(() => () => rmSync(lock))"
    c.install(head=head, body=body)
    write(c.home / "demo" / "board.lock", f"{GONE_PID}\n")


# Packages


@case
def fallback_copied_as_folder(c: Case) -> None:
    """A copy of the home followed the links in profiles/node_modules, so a host package is a real folder there."""
    package(c.home / "profiles" / "node_modules" / TOOLS, TOOLS, SECOND_COPY % TOOLS)


@case
def linked_plugin_imports_host(c: Case) -> None:
    """A link: plugin outside the profiles folder imports a host package that it neither declares nor has beside it."""
    rewrite(c.install_linked() / "index.js", lambda text: f"import {{ defineTool }} from '{TOOLS}'\n" + text)


# Session logs, as the start sees them


@case
def log_as_written(c: Case) -> None:
    """One workspace with one short session, laid out as DSH does it."""
    put_log(c)
    put_workspaces(c, record(sessionIds=[SESSION]))


@case
def log_in_one_frame(c: Case) -> None:
    """A log was unpacked and packed again, so header and events share one frame."""
    log_as_written(c)
    put_log(c, frame(b"".join(log_parts())))


@case
def log_unpacked_beside_itself(c: Case) -> None:
    """A log was unpacked for reading and the .jsonl left beside the .jsonl.zstd."""
    log_as_written(c)
    put_log(c, b"".join(log_parts()), name="session.v3.jsonl")


@case
def log_in_other_workspace_folder(c: Case) -> None:
    """A session's folder was moved under another workspace's key; its header still has the old cwd."""
    put_log(c, folder="--srv-ws-other--")
    put_workspaces(c, record("other", sessionIds=[SESSION]))


# The workspace store


@case
def workspace_record_lacks_fields(c: Case) -> None:
    """A workspace was added to the store by hand, without its two timestamps."""
    put_workspaces(c, {"path": "/srv/ws/demo", "title": "demo", "sessionIds": []})


# The key store, and rows switched off


@case
def key_store_open_to_others(c: Case) -> None:
    """A network drive gave the key store mode 777."""
    put_key_store(c, mode=0o777)


@case
def key_store_key_at_top_level(c: Case) -> None:
    """Another program added its key beside `refs` instead of under it."""
    put_key_store(c, "version: 1\nrefs:\n  DEMO_KEY: placeholder\nOTHER_KEY: placeholder\n")


@case
def key_store_version_quoted(c: Case) -> None:
    """The key store's version is the string "1"."""
    put_key_store(c, 'version: "1"\nrefs:\n  DEMO_KEY: placeholder\n')


@case
def key_store_flat(c: Case) -> None:
    """The key store has the layout of the first releases: keys only, no version."""
    put_key_store(c, "DEMO_KEY: placeholder\n")


@case
def attachments_switched_off(c: Case) -> None:
    """A plugin manager switched off the attachment row along with the plugin that configured it."""
    write(c.patch, switch_off("attachment-local"))

"""The session index: a disposable cache of digests, shared by the tray and the command.

Whatever goes wrong with it (damage, a full disk, another version's rows), the answer is the same
and only takes longer.
"""

import contextlib
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from tray_app.system import folders

# Raise it whenever a digest gains a field or reads an event differently.
VERSION = 7


def path() -> Path:
    return folders.cache() / f"sessions-{VERSION}.sqlite"


def _in_transaction(work: Callable[[sqlite3.Connection], None]) -> None:
    """Runs `work` in a transaction, and never raises.

    After an error the index is deleted, unless it was busy or full.
    """
    try:
        path().parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with contextlib.closing(sqlite3.connect(path(), timeout=1)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("PRAGMA secure_delete = ON")  # A replaced row holds a title too.
            database.execute("CREATE TABLE IF NOT EXISTS digests (kind, log, checksum, body, PRIMARY KEY (kind, log))")
            work(database)
    except Exception as error:  # Damage raises more than sqlite3.Error: the error's message may not even be text.
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL):
            with contextlib.suppress(OSError):
                path().unlink()


def load(kind: str, logs: Iterable[str]) -> dict[str, bytes]:
    """Returns the stored digests of these logs by path, without those whose checksum is wrong."""
    bodies: dict[str, bytes] = {}

    def select(database: sqlite3.Connection) -> None:
        query = "SELECT checksum, body FROM digests WHERE kind = ? AND log = ?"
        for log in logs:
            row = database.execute(query, (kind, os.fsencode(log))).fetchone()
            if row is None:
                continue
            checksum, body = row
            if isinstance(body, bytes) and zlib.crc32(body) == checksum:
                bodies[log] = body

    _in_transaction(select)
    return bodies


def save(kind: str, bodies: Mapping[str, bytes]) -> None:
    def insert(database: sqlite3.Connection) -> None:
        # Under the write lock, a log either has gone already, or is dropped after this by whoever notices.
        database.execute("BEGIN IMMEDIATE")
        rows = [(kind, os.fsencode(log), zlib.crc32(body), body) for log, body in bodies.items() if os.path.exists(log)]
        database.executemany("INSERT OR REPLACE INTO digests VALUES (?, ?, ?, ?)", rows)

    _in_transaction(insert)


def drop_all_but(root: str, logs: Iterable[str]) -> None:
    """Deletes the digests of all other logs under `root`, so that no deleted session's title or paths remain."""

    def delete(database: sqlite3.Connection) -> None:
        database.execute("BEGIN IMMEDIATE")
        known = database.execute("SELECT DISTINCT log FROM digests WHERE substr(log, 1, ?) = ?", (len(prefix), prefix))
        database.executemany("DELETE FROM digests WHERE log = ?", [row for row in known if row[0] not in kept])

    for earlier in range(1, VERSION):  # An older index may hold text that is now masked.
        with contextlib.suppress(OSError):
            path().with_stem(f"sessions-{earlier}").unlink()
    prefix = os.fsencode(os.path.join(root, ""))
    kept = set(map(os.fsencode, logs))
    _in_transaction(delete)

"""The session index: a disposable cache of digests, shared by the tray and the command.

Whatever goes wrong with it (damage, a full disk, another version's rows), the answer is the same
and only takes longer.
"""

import contextlib
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping

from tray_app import folders

# Raise it whenever a digest gains a field or reads an event differently.
VERSION = 1


@contextlib.contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = folders.cache() / f"sessions-{VERSION}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=1)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS digests (kind, log, checksum, body, PRIMARY KEY (kind, log))")
            yield database
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL):
            path.unlink(missing_ok=True)
        raise


def load(kind: str, logs: Iterable[str]) -> dict[str, bytes]:
    found = {}
    with contextlib.suppress(sqlite3.Error, OSError), _database() as database:
        for log in logs:
            query = "SELECT checksum, body FROM digests WHERE kind = ? AND log = ?"
            row = database.execute(query, (kind, os.fsencode(log))).fetchone()
            if row and isinstance(row[1], bytes) and zlib.crc32(row[1]) == row[0]:
                found[log] = row[1]
    return found


def save(kind: str, bodies: Mapping[str, bytes]) -> None:
    rows = [(kind, os.fsencode(log), zlib.crc32(body), body) for log, body in bodies.items()]
    with contextlib.suppress(sqlite3.Error, OSError), _database() as database:
        database.executemany("INSERT OR REPLACE INTO digests VALUES (?, ?, ?, ?)", rows)


def drop_all_but(root: str, logs: Iterable[str]) -> None:
    """A deleted session's title and paths must not live on here."""
    prefix, kept = os.fsencode(os.path.join(root, "")), set(map(os.fsencode, logs))
    with contextlib.suppress(sqlite3.Error, OSError), _database() as database:
        known = database.execute("SELECT DISTINCT log FROM digests WHERE substr(log, 1, ?) = ?", (len(prefix), prefix))
        if stale := [row for row in known if row[0] not in kept]:
            database.execute("PRAGMA secure_delete = ON")
            database.executemany("DELETE FROM digests WHERE log = ?", stale)

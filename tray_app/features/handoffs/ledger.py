"""Finds and reads a workspace's ledger, which is the folder that holds its handoffs."""

import os
import re
import unicodedata
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import LEDGER_FOLDER, SessionFacts
from tray_app.engine.facts import fact
from tray_app.features.handoffs import skeleton
from tray_app.model.options import typed_path
from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import Message, msg, printable
from tray_app.system.files import canonical, entries, read_bytes

STAMP = ".workspace"  # the file that says which workspace a ledger belongs to
SESSION_LABEL = "原会话"  # "original session", on the line that names a handoff's session
NOT_A_HANDOFF = "非单会话收口"  # "not the closeout of one session", near the top of other documents
_MAX_SIZE = 8 << 20


class LedgerPlace(Struct, frozen=True):
    """A workspace's root folder, and the folder where its handoffs are kept."""

    root: Path
    ledger: Path
    has_own_ledger: bool
    needs_stamp: bool = False

    @property
    def shape(self) -> str:
        return "handoff" if self.has_own_ledger else "report"


def safe_name(text: str, length: int) -> str:
    """Turns text into a file name in the same way as dsh-closeout, so that its folders and files are found again."""
    return re.sub(r'[\\/:*?"<>|\s\x00-\x1f\x7f\ud800-\udfff-]+', "-", text).strip("-")[:length]


def read_document(path: Path) -> str:
    """Reads text as Windows editors save it: UTF-8 with or without a byte order mark, UTF-16, or GB18030."""
    from charset_normalizer import from_bytes

    content = read_bytes(path, _MAX_SIZE) or b""
    text = from_bytes(content, cp_isolation=["utf_8", "utf_16", "gb18030"], preemptive_behaviour=False).best()
    if text is None:
        raise Unreadable(msg("{path} is not UTF-8 text", path=path))
    return str(text)


def _is_stamped_for(folder: Path, root: Path) -> bool:
    try:
        stamp = read_document(folder / STAMP).strip()
        return bool(stamp) and canonical(stamp) == canonical(root)
    except (Unreadable, OSError, ValueError):
        return False


@fact()
def workspace(facts: SessionFacts) -> LedgerPlace:
    """Chooses the ledger: the one given with --handoffs, else the workspace's own, else one in DSH's home."""
    root = facts.root
    home = facts.home
    has_own_ledger = (root / LEDGER_FOLDER).is_dir() and canonical(root) != canonical(home)
    if facts.options.handoffs:
        return LedgerPlace(root, typed_path(facts.options.handoffs, facts.cwd), has_own_ledger)
    if has_own_ledger:
        return LedgerPlace(root, root / LEDGER_FOLDER, has_own_ledger=True)
    import hashlib

    plain = home / LEDGER_FOLDER / (safe_name(root.name, 40) or "workspace")
    hashed = plain.with_name(f"{plain.name}-{hashlib.sha1(os.fsencode(root)).hexdigest()[:8]}")
    is_ours = _is_stamped_for(plain, root) if plain.exists() else not hashed.exists()
    return LedgerPlace(root, plain if is_ours else hashed, has_own_ledger=False, needs_stamp=True)


class Ledger(Struct):
    named: dict[Path, str] = {}  # each handoff, with the lines in it that name sessions
    skeletons: set[Path] = set()
    problems: list[Message] = []

    def handoff_of(self, session_id: str, as_skeleton: bool = False) -> Path | None:
        """Returns the session's last filled-in handoff by file name or, with `as_skeleton`, its last skeleton.

        An id may hold any character, so it is searched for as a whole, and must not be part of a longer one.
        """
        wanted_id = _normalized(printable(session_id))
        whole = rf"(?<![a-z0-9])(?<![a-z0-9][_.:-]){re.escape(wanted_id)}(?![_.:-]*[a-z0-9])"
        for path, lines in reversed(self.named.items()):
            is_skeleton = path in self.skeletons
            if is_skeleton == as_skeleton and wanted_id in lines and re.search(whole, lines):
                return path
        return None


def _normalized(text: str) -> str:
    """Prepares hand-typed text for comparison.

    NFKC converts the full-width characters of a Chinese keyboard. Markdown editors add the backslashes.
    """
    return unicodedata.normalize("NFKC", text).replace("\\", "").lower()


def _session_lines(text: str) -> str:
    """Returns the lines that name a session, or nothing if the document says that it is not a handoff."""
    lines = re.split(r"\r\n|\r|\n", text)
    if any(NOT_A_HANDOFF in line for line in lines[:15]):
        return ""
    return "\n".join(_normalized(line) for line in lines if SESSION_LABEL in line)


@fact()
def handoffs(facts: SessionFacts) -> Ledger:
    known = _ledgers(facts.dsh)
    folder = workspace(facts).ledger
    if folder not in known:
        known[folder] = _read_ledger(folder)
    return known[folder]


@fact()
def _ledgers(_: DshFacts) -> dict[Path, Ledger]:
    """Caches the ledgers by folder, so that each is read only once for all the sessions that are checked together."""
    return {}


def _read_ledger(folder: Path) -> Ledger:
    ledger = Ledger()
    for entry in sorted(entries(folder), key=lambda entry: entry.name):
        if entry.name.lower().endswith(".md") and not entry.is_dir():
            try:
                path = Path(entry.path)
                text = read_document(path)
                ledger.named[path] = _session_lines(text)
                if skeleton.is_untouched(text):
                    ledger.skeletons.add(path)
            except (Unreadable, OSError) as error:
                ledger.problems.append(cause_of(error))
    return ledger


def existing_handoff(facts: SessionFacts) -> Path | None:
    """Returns the session's handoff, even if it is still a skeleton."""
    ledger = handoffs(facts)
    return ledger.handoff_of(facts.session.id) or ledger.handoff_of(facts.session.id, as_skeleton=True)

"""A workspace's ledger of handoffs."""

import os
import re
import unicodedata
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import LEDGER_FOLDER, SessionFacts
from tray_app.engine.facts import fact
from tray_app.features.handoffs import skeleton
from tray_app.model.options import as_folder
from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import Message, msg, printable
from tray_app.system.files import canonical, entries, read_bytes

STAMP = ".workspace"
SESSION_LABEL = "原会话"
NOT_A_HANDOFF = "非单会话收口"
_MAX_SIZE = 8 << 20


class Workspace(Struct, frozen=True):
    root: Path
    ledger: Path
    has_own_ledger: bool
    needs_stamp: bool = False

    @property
    def shape(self) -> str:
        return "handoff" if self.has_own_ledger else "report"


def safe_name(text: str, length: int) -> str:
    """As dsh-closeout names its folders and files, which must be found again."""
    return re.sub(r'[\\/:*?"<>|\s\x00-\x1f\x7f\ud800-\udfff-]+', "-", text).strip("-")[:length]


def read_document(path: Path) -> str:
    """Windows editors save UTF-8 with or without a mark, UTF-16, or the Chinese code page."""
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
def workspace(facts: SessionFacts) -> Workspace:
    root = facts.root
    home = facts.home
    has_own = (root / LEDGER_FOLDER).is_dir() and canonical(root) != canonical(home)
    if facts.options.handoffs:
        return Workspace(root, as_folder(facts.options.handoffs, facts.cwd), has_own)
    if has_own:
        return Workspace(root, root / LEDGER_FOLDER, True)
    import hashlib

    plain = home / LEDGER_FOLDER / (safe_name(root.name, 40) or "workspace")
    hashed = plain.with_name(f"{plain.name}-{hashlib.sha1(os.fsencode(root)).hexdigest()[:8]}")
    is_ours = _is_stamped_for(plain, root) if plain.exists() else not hashed.exists()
    return Workspace(root, plain if is_ours else hashed, False, True)


class Ledger(Struct):
    named: dict[Path, str] = {}  # each handoff, with the lines in it that name sessions
    skeletons: set[Path] = set()
    problems: list[Message] = []

    def handoff_of(self, session_id: str, as_skeleton: bool = False) -> Path | None:
        """An id may hold any character, so it is searched for as a whole, and must not be part of a longer one."""
        typed = _as_typed(printable(session_id))
        whole = rf"(?<![a-z0-9])(?<![a-z0-9][_.:-]){re.escape(typed)}(?![_.:-]*[a-z0-9])"
        found = (path for path, lines in reversed(self.named.items()) if typed in lines and re.search(whole, lines))
        return next((path for path in found if (path in self.skeletons) == as_skeleton), None)


def _as_typed(text: str) -> str:
    """NFKC undoes what a Chinese keyboard types in full width; the backslashes are a Markdown editor's."""
    return unicodedata.normalize("NFKC", text).replace("\\", "").lower()


def _session_lines(text: str) -> str:
    lines = re.split(r"\r\n|\r|\n", text)
    if any(NOT_A_HANDOFF in line for line in lines[:15]):
        return ""
    return "\n".join(_as_typed(line) for line in lines if SESSION_LABEL in line)


@fact()
def handoffs(facts: SessionFacts) -> Ledger:
    known = _ledgers(facts.dsh)
    folder = workspace(facts).ledger
    if folder not in known:
        known[folder] = _read_ledger(folder)
    return known[folder]


@fact()
def _ledgers(_: DshFacts) -> dict[Path, Ledger]:
    """Each is read once for all the sessions of a look."""
    return {}


def _read_ledger(folder: Path) -> Ledger:
    ledger = Ledger()
    for entry in sorted(entries(folder), key=lambda entry: entry.name):
        if entry.name.lower().endswith(".md") and not entry.is_dir():
            try:
                text = read_document(Path(entry.path))
                ledger.named[Path(entry.path)] = _session_lines(text)
                ledger.skeletons.update([Path(entry.path)] * skeleton.is_untouched(text))
            except (Unreadable, OSError) as error:
                ledger.problems.append(cause_of(error))
    return ledger


def written_for(facts: SessionFacts) -> Path | None:
    """The session's handoff, even if it is still a skeleton."""
    return handoffs(facts).handoff_of(facts.session.id) or handoffs(facts).handoff_of(
        facts.session.id, as_skeleton=True
    )

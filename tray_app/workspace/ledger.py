"""The workspace's root, and its ledger of handoffs."""

import os
import re
import unicodedata
from pathlib import Path

from msgspec import Struct

from tray_app.problems import Unreadable, cause_of
from tray_app.system.files import canonical, entries, read_bytes
from tray_app.text import Message, msg, printable

FOLDER = "handoffs"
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


def locate(cwd: Path, home: Path, named_ledger: Path | None) -> Workspace:
    upward = (cwd, *cwd.parents)
    own = next((f for f in upward if (f / FOLDER).is_dir() and canonical(f) != canonical(home)), None)
    marked = (folder for folder in upward if (folder / "AGENTS.md").exists() or (folder / ".git").exists())
    root = own or next(marked, cwd)
    if named_ledger or own:
        return Workspace(root, named_ledger or root / FOLDER, own is not None)
    import hashlib

    plain = home / FOLDER / (safe_name(root.name, 40) or "workspace")
    hashed = plain.with_name(f"{plain.name}-{hashlib.sha1(os.fsencode(root)).hexdigest()[:8]}")
    is_ours = _is_stamped_for(plain, root) if plain.exists() else not hashed.exists()
    return Workspace(root, plain if is_ours else hashed, False, True)


class Ledger(Struct):
    named: dict[Path, str] = {}  # each handoff, with the lines in it that name sessions
    problems: list[Message] = []

    def handoff_of(self, session_id: str) -> Path | None:
        """An id may hold any character, so it is searched for as a whole, and must not be part of a longer one."""
        wanted = re.escape(_as_typed(printable(session_id)))
        whole = re.compile(rf"(?<![a-z0-9])(?<![a-z0-9][_.:-]){wanted}(?![_.:-]*[a-z0-9])")
        return next((path for path, lines in reversed(self.named.items()) if whole.search(lines)), None)


def _as_typed(text: str) -> str:
    """NFKC undoes what a Chinese keyboard types in full width; the backslashes are a Markdown editor's."""
    return unicodedata.normalize("NFKC", text).replace("\\", "").lower()


def _session_lines(text: str) -> str:
    lines = re.split(r"\r\n|\r|\n", text)
    if any(NOT_A_HANDOFF in line for line in lines[:15]):
        return ""
    return "\n".join(_as_typed(line) for line in lines if SESSION_LABEL in line)


def read_ledger(folder: Path) -> Ledger:
    ledger = Ledger()
    for entry in sorted(entries(folder), key=lambda entry: entry.name):
        if entry.name.lower().endswith(".md") and not entry.is_dir():
            try:
                ledger.named[Path(entry.path)] = _session_lines(read_document(Path(entry.path)))
            except (Unreadable, OSError) as error:
                ledger.problems.append(cause_of(error))
    return ledger

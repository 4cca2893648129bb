"""Finds commits that no branch may lead to, from the files in which git notes where each HEAD has been."""

import re
from pathlib import Path

from tray_app.git.folders import common_git_folder, git_folder, missing_worktrees
from tray_app.system.files import read_bytes

_MAX_REFLOG = 256 << 20
_COMMIT_MADE = re.compile(rb"^\w+ (\w+) [^\t\n]*\t(?:commit|cherry-pick|revert|merge|am)\b", re.MULTILINE)
_DETACHED_HEAD_LEFT = re.compile(rb"^(\w+) \w+ [^\t\n]*\tcheckout: moving from \1 to ", re.MULTILINE)
_OBJECT_ID = re.compile(rb"[0-9a-f]{40}|[0-9a-f]{64}")


def _left_behind(git_dir: Path) -> set[bytes]:
    """Returns the commits that were made here, and were a detached HEAD when something else was checked out."""
    reflog = read_bytes(git_dir / "logs" / "HEAD", _MAX_REFLOG) or b""
    return set(_DETACHED_HEAD_LEFT.findall(reflog)) & set(_COMMIT_MADE.findall(reflog))


def loose_tips(folder: Path) -> list[str]:
    """Returns the commits that were left on a detached HEAD, here or in a worktree whose folder is gone."""
    tips = _left_behind(git_folder(folder))
    for git_dir in missing_worktrees(common_git_folder(folder)):
        tips |= _left_behind(git_dir)
        tips.add((read_bytes(git_dir / "HEAD") or b"").strip())
    return sorted(tip.decode() for tip in tips if _OBJECT_ID.fullmatch(tip))

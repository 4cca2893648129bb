"""A git directory of Closeout's own, through which git reads a repository that cannot be trusted.

It holds a copy of the refs, and a configuration of allow-listed settings. Git is pointed at the real objects, index and
working tree. So no setting of the repository, or of the user, can choose a program for git to run.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from tray_app.git.folders import common_git_folder, git_folder
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system import programs
from tray_app.system.files import canonical, entries, read_bytes

Settings = Sequence[tuple[str, str]]  # in git's own order, so the last of a key wins

_ALLOWED = re.compile(
    r"core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|trustctime|checkstat"
    r"|sparsecheckout|sparsecheckoutcone|fscache)|index\.sparse|extensions\.(objectformat|refstorage)"
    r"|branch\..+\.(remote|merge)|remote\..+\.fetch"
)
_OWN_SETTINGS = (
    ("core.hookspath", os.devnull),
    ("core.longpaths", "true"),
    ("protocol.allow", "never"),
)
_SHARED_FILES = ("shallow", "info/exclude", "info/attributes", "logs/refs/stash")
_OBJECT_ID = re.compile(rb"[0-9a-f]{40}|[0-9a-f]{64}")
_REF_NAME = re.compile(rb"[^\x00-\x20]+")
_MAX_REFS_FILE = 256 << 20


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _config_file(settings: Settings) -> bytes:
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        lines.append(f"[{section} {_quoted(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"{name} = {_quoted(value)}")
    return os.fsencode("\n".join(lines) + "\n")


def _users_files(settings: Settings) -> Iterator[tuple[str, str]]:
    """Yields settings with the full paths of the user's ignore and attributes files, since git gets another home."""
    usual_folder = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    for key, usual_name in (("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")):
        yield key, os.path.expanduser(dict(settings).get(key, usual_folder / usual_name))


def _lfs_filter(settings: Settings) -> Settings:
    """Returns the filter for Git LFS if it is in use. Without it, a file in LFS would read as modified.

    The filter is always the installed git-lfs, whatever program the settings name.
    """
    is_used = any(key.startswith("filter.lfs.") for key, _ in settings)
    program = programs.find("git-lfs") if is_used else None
    return [("filter.lfs.process", f"{shlex.quote(Path(program).as_posix())} filter-process")] if program else []


def _loose_refs(folder: Path, prefix: str) -> Iterator[tuple[bytes, bytes]]:
    for entry in entries(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from _loose_refs(Path(entry.path), f"{prefix}/{entry.name}")
        elif not (entry.name.startswith(".") or entry.name.endswith(".lock")):
            content = read_bytes(Path(entry.path))
            if content is not None:
                yield os.fsencode(f"{prefix}/{entry.name}"), content.strip()


def _respell_current_branch(loose: dict[bytes, bytes], git_dir: Path, common: Path) -> None:
    """Renames the current branch in `loose` to the spelling that HEAD uses.

    On a disk that ignores letter case, HEAD and the branch's file may spell it differently.
    """
    name = (read_bytes(git_dir / "HEAD") or b"").removeprefix(b"ref:").strip()
    if name.startswith(b"refs/") and name not in loose and (common / os.fsdecode(name)).is_file():
        for other in [other for other in loose if other.lower() == name.lower()]:
            loose[name] = loose.pop(other)


def _refs(git_dir: Path, common: Path) -> dict[str, bytes]:
    """Returns the refs as files to write, by name. Most go into `packed-refs`, since many small files are slow.

    The loose refs are read first: `git pack-refs` removes them only after it has written the packed ones.
    """
    loose = dict(_loose_refs(common / "refs", "refs"))
    _respell_current_branch(loose, git_dir, common)
    lines = []
    files = {}
    for name, content in loose.items():
        is_valid_name = _REF_NAME.fullmatch(name)  # A file sync leaves names such as "main 2", which git ignores.
        if is_valid_name and _OBJECT_ID.fullmatch(content):
            lines.append(content + b" " + name)
        elif is_valid_name and content.startswith(b"ref:"):
            files[os.fsdecode(name)] = content + b"\n"
        elif name.startswith((b"refs/heads/", b"refs/stash")):
            raise Unreadable(msg("its ref {name} is damaged", name=os.fsdecode(name)))
    for line in (read_bytes(common / "packed-refs", _MAX_REFS_FILE) or b"").splitlines():
        if not line.startswith((b"#", b"^")) and line.partition(b" ")[2] not in loose:
            lines.append(line)
    return files | {"packed-refs": b"".join(line + b"\n" for line in lines)}


def _read_files(folder: Path, names: Sequence[str], prefix: str = "") -> dict[str, bytes]:
    """Reads those of the named files that exist. The result is keyed by `prefix` and the name."""
    contents = {name: read_bytes(folder / name, _MAX_REFS_FILE) for name in names}
    return {prefix + name: content for name, content in contents.items() if content is not None}


def _ref_tables(folder: Path) -> list[str]:
    return [f"reftable/{entry.name}" for entry in entries(folder / "reftable") if not entry.name.endswith(".lock")]


class PrivateGitDir:
    """The repository's refs as they are now. They are kept in memory, and written out for each command."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = folder
        self._git_dir = git_folder(folder)
        self._common = common_git_folder(folder)
        is_main_worktree = self._git_dir == self._common
        if is_main_worktree:
            self._refuse_another_working_tree(dict(settings))
        self._prefix = "" if is_main_worktree else "worktrees/own/"

        allowed = [(key, value) for key, value in settings if _ALLOWED.fullmatch(key)]
        config = _config_file([*allowed, *_users_files(settings), *_lfs_filter(settings), *_OWN_SETTINGS])
        self.files = {"config": config, **_refs(self._git_dir, self._common)}
        self.files |= _read_files(self._common, ["HEAD", *_SHARED_FILES, *_ref_tables(self._common)])
        own_files = ["HEAD", "info/sparse-checkout", *_ref_tables(self._git_dir)]
        own_files += [entry.name for entry in entries(self._git_dir) if entry.name.startswith("sharedindex.")]
        self.files |= _read_files(self._git_dir, own_files, self._prefix)
        # Whatever git adds while it reads, as for a sparse index, then lands in the private directory.
        self.files["objects/info/alternates"] = os.fsencode(self._common / "objects") + b"\n"
        if not is_main_worktree:
            self.files[f"{self._prefix}commondir"] = b"../..\n"

    def _refuse_another_working_tree(self, settings: dict[str, str]) -> None:
        named = self._git_dir / settings.get("core.worktree", self._folder)
        if settings.get("core.bare") == "true" or canonical(named) != canonical(self._folder):
            raise Unreadable(msg("it is not the working tree of its repository"))

    def write(self, place: Path) -> dict[str, str]:
        """Fills an empty folder, and returns the environment with which git uses it."""
        (place / "refs").mkdir()
        for name, content in self.files.items():
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_bytes(content)
        return {
            "GIT_DIR": str(place / self._prefix),
            "GIT_WORK_TREE": str(self._folder),
            "GIT_INDEX_FILE": str(self._git_dir / "index"),
            # The user's own filters must not run either: `python -m name` would run the workspace's name.py.
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_GLOBAL": str(place / "none"),
            "GIT_CONFIG_PARAMETERS": "",
            "GIT_CONFIG_COUNT": "0",
            "HOME": str(place),
            "XDG_CONFIG_HOME": str(place),
        }

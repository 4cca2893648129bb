"""Builds a temporary home for a rehearsal. It has no keys, and at most one conversation."""

import contextlib
import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Sequence
from pathlib import Path

from tray_app.dsh.launches import DESKTOP_PROFILE
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartTarget
from tray_app.dsh.profile.holders import HeldByHosts
from tray_app.dsh.profile.home_files import KEY_STORE, assigned_names
from tray_app.dsh.throw_away import free_port
from tray_app.features.startup import redacted_copies
from tray_app.features.startup.switching import Files, with_plugins_disabled
from tray_app.model.paths import for_system_call
from tray_app.model.problems import Unreadable
from tray_app.system.files import copy_tree, entries, link_folder, read_bytes

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL", re.IGNORECASE)
_PINNED_PORT = re.compile(rb"""(\bport["']?\s*:\s*["']?)(\d{1,5})\b""")
_MAX_COPIED_LOG = 1 << 20
_NEVER_COPIED = (".env", KEY_STORE, ".git")


def _as_in_json(path: Path) -> str:
    """Returns the path as it is spelled inside a JSON string."""
    return json.dumps(str(path))[1:-1]


def name_for_copy(target: StartTarget) -> str:
    """Only the desktop app may start a profile named `desktop`, so a copy of that one gets another name."""
    return f"closeout-{DESKTOP_PROFILE}" if target.dir.name == DESKTOP_PROFILE else target.dir.name


class RehearsalHome:
    """A copy of a profile and its home, below `root`. `tick` is called often while copying, and may raise to cancel."""

    def __init__(self, examination: Examination, root: Path, held: HeldByHosts, tick: Callable[[], None]) -> None:
        self.examination = examination
        self.root = root
        self._held = held
        self._tick = tick
        self.home = root / "home"
        self.cwd = root / "cwd"
        self._real_home = examination.target.home.resolve()
        self._real_profile = examination.target.dir.resolve()
        self._profile = self.home / "profiles" / name_for_copy(examination.target)
        self._copied = [self._real_profile]
        self._logs: list[os.DirEntry[str]] = []

    def _mirror(self, real: Path) -> Path:
        """Returns where a link to `real` should point in the copy.

        Whatever lies in the real home is copied, so that no link leads back into it.
        """
        if real.is_relative_to(self._real_profile):
            return self._profile / real.relative_to(self._real_profile)
        if not real.is_relative_to(self._real_home):
            return real
        inner = real.relative_to(self._real_home)
        is_in_another_profile = inner.parts[:1] == ("profiles",) and inner.parts[1:2] not in ((), ("node_modules",))
        if real.is_dir() and is_in_another_profile and not any(map(real.is_relative_to, self._copied)):
            self._copied.append(real)
            copy_tree(real, self.home / inner, self._mirror, self._tick, _NEVER_COPIED)
        return self.home / inner

    def _write(self, path: Path, content: bytes | None, mode: int = 0o600) -> None:
        """Writes the file, unless `content` is None."""
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(mode)

    def _with_new_paths(self, content: bytes) -> bytes:
        """Replaces every spelling of the real profile and the real home with the copy's."""
        target = self.examination.target
        moves = {target.dir: self._profile, self._real_profile: self._profile}
        moves |= {target.home: self.home, self._real_home: self.home}
        spellings: tuple[Callable[[Path], str], ...] = (Path.as_uri, Path.as_posix, str, _as_in_json)
        replacements = {}
        for real, copy in moves.items():
            for spell in spellings:
                replacements[os.fsencode(spell(real))] = os.fsencode(spell(copy))
        pattern = b"(?:" + b"|".join(map(re.escape, replacements)) + rb")(?![\w.-])"
        return re.sub(pattern, lambda match: replacements[match[0]], content)

    def _with_free_ports(self, content: bytes) -> bytes:
        """Replaces each pinned port that a running DSH holds. It would have let go of it by the next start."""
        held = self._held.ports()

        def replacement(match: re.Match[bytes]) -> bytes:
            return match[1] + b"%d" % free_port() if int(match[2]) in held else match[0]

        return _PINNED_PORT.sub(replacement, content)

    def _copy_configuration(self, without: Sequence[str]) -> None:
        """Writes the manifest and the patches, with these plugins disabled."""
        target = self.examination.target
        names = ("package.json", "cordis.patch.yml", "home/cordis.patch.yml")
        files: Files = {name: read_bytes(path) if path.is_file() else None for name, path in target.state_files.items()}
        files = with_plugins_disabled(self.examination, files, without)
        manifest, own_patch, home_patch = (files[name] for name in names)
        self._write(self._profile / "package.json", manifest)
        for folder, patch in ((self._profile, own_patch), (self.home, home_patch)):
            if patch is not None:
                self._write(folder / "cordis.patch.yml", self._with_free_ports(self._with_new_paths(patch)))

    def _target_in_copy(self, link: str) -> Path:
        """A link may lie in a folder that is itself a link, and point into that folder."""
        target = Path(os.path.realpath(self._real_home / link))
        for parent in Path(link).parents[:-1]:
            real_parent = (self._real_home / parent).resolve()
            if target.is_relative_to(real_parent):
                return self.home / parent / target.relative_to(real_parent)
        return self._mirror(target)

    def _copy_surroundings(self) -> None:
        """Copies the home's other files, folders and links, which a plugin may read as it starts."""
        for name in self.examination.surroundings.paths:
            self._tick()
            real = self.examination.target.home / name
            copy = self.home / name
            with contextlib.suppress(FileNotFoundError):
                if real.is_file():
                    shutil.copy2(real, copy)
                    continue
                if name in self.examination.surroundings.links:
                    link_folder(copy, self._target_in_copy(name))
                elif real.is_dir():
                    copy.mkdir(exist_ok=True)

    def _copy_shared_packages(self) -> None:
        real = self._real_home / "profiles"
        copy = self.home / "profiles"
        if (real / "node_modules").is_dir():
            copy_tree(real / "node_modules", copy / "node_modules", self._mirror, self._tick, _NEVER_COPIED)
        if not self._held.is_their_lock(real / "node_modules.lock"):
            self._write(copy / "node_modules.lock", read_bytes(real / "node_modules.lock"))

    def _copy_log_headers(self, folder: Path, copy: Path, depth: int = 0) -> None:
        """Copies the folders of the sessions, with only the header of each log."""
        self._tick()
        for entry in entries(folder):
            with contextlib.suppress(FileNotFoundError):
                if depth < 2 and entry.is_dir(follow_symlinks=False):
                    os.makedirs(for_system_call(copy / entry.name))
                    self._copy_log_headers(Path(entry.path), copy / entry.name, depth + 1)
                elif depth and entry.name.endswith((".jsonl", ".jsonl.zstd")) and entry.is_file():
                    Path(for_system_call(copy / entry.name)).write_bytes(redacted_copies.log(Path(entry.path)))
                    self._logs.append(entry)

    def add_recent_session(self) -> str:
        """Copies the whole log of the newest session that is not a large one. Returns its id, or nothing."""
        with contextlib.suppress(OSError, Unreadable, ValueError):
            small = (entry for entry in self._logs if entry.stat().st_size <= _MAX_COPIED_LOG)
            log = Path(max(small, key=lambda entry: entry.stat().st_mtime).path)
            copy = Path(for_system_call(self.home.joinpath("sessions", *log.parts[-3:])))
            copy.write_bytes(read_bytes(log) or b"")
            return log.parent.name
        return ""

    def _copy_key_store(self) -> None:
        real = self.examination.target.home / KEY_STORE
        if real.is_dir():
            (self.home / KEY_STORE).mkdir()
            return
        content = read_bytes(real)
        if content is not None:
            self._write(self.home / KEY_STORE, redacted_copies.key_store(content), stat.S_IMODE(real.stat().st_mode))

    def _copy_environment_file(self, folder: Path, copy: Path) -> None:
        """Copies names from a folder's `.env`, without their values: DSH refuses some, and plugins look for others."""
        file = folder / ".env"
        refused_lines = {fault.line for fault in self.examination.faults if fault.file == file}
        names = [name for name, line in assigned_names(file) if line in refused_lines or _SECRET_NAME.search(name)]
        if names:
            self._write(copy / ".env", "".join(f"{name}=rehearsal\n" for name in names).encode())

    def build(self, without: Sequence[str]) -> None:
        target = self.examination.target
        self.cwd.mkdir()
        copy_tree(self._real_profile, self._profile, self._mirror, self._tick, _NEVER_COPIED)
        self._copy_surroundings()
        self._copy_shared_packages()
        for file in self.examination.code:
            self._mirror(Path(os.path.realpath(file)).parent)  # This copies code that lies in another profile.
        self._copy_configuration(without)
        self._copy_environment_file(target.home, self.home)
        if target.cwd:
            self._copy_environment_file(target.cwd, self.cwd)
        self._copy_key_store()
        self._copy_log_headers(target.home / "sessions", self.home / "sessions")

"""Builds a temporary home for a rehearsal. It has all that a start would see, except conversations and keys."""

import contextlib
import json
import os
import re
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.holders import HeldByHosts
from tray_app.dsh.profile.home_files import KEY_STORE, assigned_names
from tray_app.features.startup import redacted_copies
from tray_app.model.paths import for_system_call
from tray_app.system.files import copy_tree, entries, link_folder, read_bytes

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL", re.IGNORECASE)
_NEVER_COPIED = (".env", KEY_STORE, ".git")


def _as_in_json(path: Path) -> str:
    """Returns the path as it is spelled inside a JSON string."""
    return json.dumps(str(path))[1:-1]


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
        self._profile = self.home / "profiles" / examination.target.dir.name
        self._copied = [self._real_profile]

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

    def _with_new_home(self, patch: Path) -> bytes | None:
        """Returns the content of a patch file, with every spelling of the real home replaced by the copy's."""
        content = read_bytes(patch) if patch.is_file() else None
        if not content:
            return content
        spellings: tuple[Callable[[Path], str], ...] = (Path.as_uri, Path.as_posix, str, _as_in_json)
        replacements = {}
        for spell in spellings:
            for home in {self.examination.target.home, self._real_home}:
                replacements[os.fsencode(spell(home))] = os.fsencode(spell(self.home))
        pattern = b"(?:" + b"|".join(map(re.escape, replacements)) + rb")(?![\w.-])"
        return re.sub(pattern, lambda match: replacements[match[0]], content)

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
                resolved = Path(os.path.realpath(real))
                if resolved != self._real_home / name:  # It is a link.
                    link_folder(copy, self._mirror(resolved))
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

    def build(self) -> None:
        target = self.examination.target
        self.cwd.mkdir()
        copy_tree(self._real_profile, self._profile, self._mirror, self._tick, _NEVER_COPIED)
        self._copy_surroundings()
        self._copy_shared_packages()
        for file in self.examination.code:
            self._mirror(Path(os.path.realpath(file)).parent)  # This copies code that lies in another profile.
        self._write(self._profile / "cordis.patch.yml", self._with_new_home(target.own_patch))
        self._write(self.home / "cordis.patch.yml", self._with_new_home(target.home_patch))
        self._copy_environment_file(target.home, self.home)
        if target.cwd:
            self._copy_environment_file(target.cwd, self.cwd)
        self._copy_key_store()
        self._copy_log_headers(target.home / "sessions", self.home / "sessions")

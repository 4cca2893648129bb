"""A throw-away home for a rehearsal: all that a start would see, without conversations or keys."""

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
from tray_app.model.paths import usable
from tray_app.system.files import copy_tree, entries, link_folder, read_bytes

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL", re.IGNORECASE)
_NEVER_COPIED = (".env", KEY_STORE, ".git")


class RehearsalHome:
    def __init__(self, found: Examination, root: Path, held: HeldByHosts, tick: Callable[[], None]) -> None:
        self.found = found
        self.root = root
        self._held = held
        self._tick = tick
        self.home = root / "home"
        self.cwd = root / "cwd"
        self._real_home = found.target.home.resolve()
        self._real_profile = found.target.dir.resolve()
        self._profile = self.home / "profiles" / found.target.dir.name
        self._copied = [self._real_profile]

    def _mirror(self, real: Path) -> Path:
        """Whatever lies in the real home is copied, so that nothing leads back into it."""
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
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(mode)

    def _rehomed(self, patch: Path) -> bytes | None:
        content = read_bytes(patch) if patch.is_file() else None
        homes = {self.found.target.home, self._real_home}
        spellings: tuple[Callable[[Path], str], ...] = (
            Path.as_uri,
            Path.as_posix,
            str,
            lambda p: json.dumps(str(p))[1:-1],
        )
        moves = {os.fsencode(spell(home)): os.fsencode(spell(self.home)) for spell in spellings for home in homes}
        pattern = b"(?:" + b"|".join(map(re.escape, moves)) + rb")(?![\w.-])"
        return content and re.sub(pattern, lambda match: moves[match[0]], content)

    def _surroundings(self) -> None:
        for name in self.found.surroundings.paths:
            self._tick()
            real = self.found.target.home / name
            copy = self.home / name
            with contextlib.suppress(FileNotFoundError):
                if real.is_file():
                    shutil.copy2(real, copy)
                elif (place := Path(os.path.realpath(real))) != self._real_home / name:
                    link_folder(copy, self._mirror(place))
                elif real.is_dir():
                    copy.mkdir(exist_ok=True)

    def _shared_packages(self) -> None:
        real = self._real_home / "profiles"
        copy = self.home / "profiles"
        if (real / "node_modules").is_dir():
            copy_tree(real / "node_modules", copy / "node_modules", self._mirror, self._tick, _NEVER_COPIED)
        if not self._held.is_their_lock(real / "node_modules.lock"):
            self._write(copy / "node_modules.lock", read_bytes(real / "node_modules.lock"))

    def _logs(self, folder: Path, copy: Path, depth: int = 0) -> None:
        self._tick()
        for entry in entries(folder):
            with contextlib.suppress(FileNotFoundError):
                if depth < 2 and entry.is_dir(follow_symlinks=False):
                    os.makedirs(usable(copy / entry.name))
                    self._logs(Path(entry.path), copy / entry.name, depth + 1)
                elif depth and entry.name.endswith((".jsonl", ".jsonl.zstd")) and entry.is_file():
                    Path(usable(copy / entry.name)).write_bytes(redacted_copies.log(Path(entry.path)))

    def _key_store(self) -> None:
        real = self.found.target.home / KEY_STORE
        if real.is_dir():
            (self.home / KEY_STORE).mkdir()
        elif (content := read_bytes(real)) is not None:
            self._write(self.home / KEY_STORE, redacted_copies.key_store(content), stat.S_IMODE(real.stat().st_mode))

    def _environment_files(self) -> None:
        """Names only: DSH refuses some, and plugins look for others."""
        target = self.found.target
        for real, copy in ((target.home, self.home), (target.cwd, self.cwd)):
            refused = {fault.line for fault in self.found.faults if real and fault.file == real / ".env"}
            names = (
                [name for name, line in assigned_names(real / ".env") if line in refused or _SECRET_NAME.search(name)]
                if real
                else []
            )
            self._write(copy / ".env", "".join(f"{name}=rehearsal\n" for name in names).encode() or None)

    def build(self) -> None:
        target = self.found.target
        self.cwd.mkdir()
        copy_tree(self._real_profile, self._profile, self._mirror, self._tick, _NEVER_COPIED)
        self._surroundings()
        self._shared_packages()
        for file in self.found.code:
            self._mirror(Path(os.path.realpath(file)).parent)
        self._write(self._profile / "cordis.patch.yml", self._rehomed(target.own_patch))
        self._write(self.home / "cordis.patch.yml", self._rehomed(target.home_patch))
        self._environment_files()
        self._key_store()
        self._logs(target.home / "sessions", self.home / "sessions")

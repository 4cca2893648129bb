"""A throw-away home for a rehearsal: the profile and its faults, without conversations or keys."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.home_files import KEY_STORE, assigned_names
from tray_app.system.files import copy_tree, read_bytes

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL", re.IGNORECASE)
_NEVER_COPIED = (".env", KEY_STORE, ".git")
_PRIVATE = ("sessions", "storages", "attachments", "handoffs")


class Stage:
    def __init__(self, found: Examination, root: Path, tick: Callable[[], None]) -> None:
        self.found, self.root, self._tick = found, root, tick
        self.home, self.cwd = root / "home", root / "cwd"
        self._real_home, self._real_profile = found.target.home.resolve(), found.target.dir.resolve()
        self._profile = self.home / "profiles" / found.target.dir.name
        self._copied = [self._real_profile]

    def _mirror(self, real: Path) -> Path:
        """Whatever lies in the real home is copied, so that nothing leads back into it."""
        if real.is_relative_to(self._real_profile):
            return self._profile / real.relative_to(self._real_profile)
        if not real.is_relative_to(self._real_home):
            return real
        inner = real.relative_to(self._real_home)
        is_dshs_own = inner.parts[:2] == ("profiles", "node_modules") or not inner.parts or inner.parts[0] in _PRIVATE
        if real.is_dir() and not is_dshs_own and not any(map(real.is_relative_to, self._copied)):
            self._copied.append(real)
            copy_tree(real, self.home / inner, self._mirror, self._tick, _NEVER_COPIED)
        return self.home / inner

    def _write(self, path: Path, content: bytes | None, mode: int = 0o600) -> None:
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(mode)

    def _rehomed(self, patch: Path) -> bytes | None:
        content, homes = read_bytes(patch) if patch.is_file() else None, {self.found.target.home, self._real_home}
        spellings: tuple[Callable[[Path], str], ...] = (
            Path.as_uri,
            Path.as_posix,
            str,
            lambda p: json.dumps(str(p))[1:-1],
        )
        moves = {os.fsencode(spell(home)): os.fsencode(spell(self.home)) for spell in spellings for home in homes}
        pattern = b"(?:" + b"|".join(map(re.escape, moves)) + rb")(?![\w.-])"
        return content and re.sub(pattern, lambda match: moves[match[0]], content)

    def _local_code(self) -> None:
        for file in (Path(os.path.realpath(file)) for file in self.found.code):
            if file.parent == self._real_home:
                self._write(self.home / file.name, read_bytes(file))
            elif file.parent != self._real_home / "closeout":  # the companion's row switches itself off
                in_home = [up for up in file.parents if up.is_relative_to(self._real_home) and up != self._real_home]
                self._mirror(next((up for up in in_home if (up / "package.json").is_file()), file.parent))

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

    def _broken_private_files(self) -> None:
        """These are never copied. Where one is broken, a stand-in is broken too."""
        home = self.found.target.home
        for fault in self.found.faults:
            if fault.file == home / KEY_STORE:
                self._write(self.home / KEY_STORE, b"version: [\n")
            elif fault.kind == "session-log":
                self._write(self.home / fault.file.relative_to(home), bytes(64))

    def build(self) -> None:
        target = self.found.target
        self.cwd.mkdir()
        copy_tree(self._real_profile, self._profile, self._mirror, self._tick, _NEVER_COPIED)
        self._local_code()
        self._write(self._profile / "cordis.patch.yml", self._rehomed(target.own_patch))
        self._write(self.home / "cordis.patch.yml", self._rehomed(target.home_patch))
        for name in ("settings.yaml", "storages/workspace.json"):
            self._write(self.home / name, read_bytes(target.home / name))
        self._environment_files()
        self._broken_private_files()

"""Finds packages and their files as Node does, and follows a plugin's leading imports."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tray_app.dsh.profile.documents import dig, names_in, read_object
from tray_app.dsh.profile.faults import Rejected, StartTarget
from tray_app.dsh.profile.release import Release
from tray_app.model.text import msg
from tray_app.system.files import read_bytes

OWN_SCOPE = "@deepseek-ai/"
_NODE_MODULES = re.compile(
    r"assert|async_hooks|buffer|child_process|cluster|console|constants|crypto|dgram|diagnostics_channel|dns|domain"
    r"|events|fs|http|http2|https|inspector|module|net|os|path|perf_hooks|process|punycode|querystring|readline|repl"
    r"|stream|string_decoder|sys|timers|tls|trace_events|tty|url|util|v8|vm|wasi|worker_threads|zlib|electron"
)
_CONDITIONS = ("node", "node-addons", "module-sync", "import", "default")
# Only the imports that open a file: further down, such a line could be part of a string.
_LEADING = re.compile(
    r"""(?:\s+|;|\ufeff|#![^\n]*|//[^\n]*|/\*.*?\*/|["']use \w+["'])*+"""
    r"""(?:import\s*(?!type\s)(?:[\w$\s,*{}]+?from\s*)?|export\s*[*{][\w$\s,}]*?from\s*)["']([^"'\n]+)["']""",
    re.DOTALL,
)


def split_specifier(specifier: str) -> tuple[str, str]:
    parts = specifier.split("/")
    length = 2 if specifier.startswith("@") else 1
    return "/".join(parts[:length]), "/".join([".", *parts[length:]])


def local_file(specifier: str, base: Path) -> Path | None:
    if specifier.startswith("file:"):
        path = unquote(re.split(r"[?#]", re.sub(r"^file:(//(?=/))?", "", specifier))[0])
        return Path(path[1:] if os.name == "nt" and re.match(r"/\w:", path) else path)
    if specifier.startswith(("./", "../")) or os.path.isabs(specifier):
        return Path(os.path.normpath(base / specifier))
    return None


def exported(exports: Any, subpath: str, conditions: tuple[str, ...] = _CONDITIONS) -> str | None:
    def choose(target: Any) -> str | None:
        if isinstance(target, dict):
            target = [value for key, value in target.items() if key in conditions]
        if isinstance(target, list):
            return next(filter(None, map(choose, target)), None)
        return target if isinstance(target, str) else None

    if not any(key.startswith(".") for key in names_in(exports)):
        exports = {".": exports}
    if subpath in exports:
        return choose(exports[subpath])
    for pattern in sorted((key for key in exports if "*" in key), key=lambda key: -key.index("*")):
        prefix, _, suffix = pattern.partition("*")
        if subpath.startswith(prefix) and subpath.endswith(suffix) and (target := choose(exports[pattern])):
            return target.replace("*", subpath[len(prefix) : len(subpath) - len(suffix)])
    return None


class Packages:
    """Caches what it reads, so make one for each check."""

    def __init__(self, target: StartTarget, release: Release) -> None:
        self.target = target
        self.release = release
        self._manifests: dict[Path, dict[str, Any]] = {}
        self._found: dict[tuple[str, str], Path | None] = {}
        self._followed: set[Path] = set()
        self.code: set[Path] = set()  # every file that an import was traced to
        # DSH 0.1 fills this folder with stand-ins for its own packages at every start.
        self._hosts_own = str(target.home / "profiles")

    def manifest(self, package: Path) -> dict[str, Any]:
        if package not in self._manifests:
            self._manifests[package] = read_object(package / "package.json") or {}
        return self._manifests[package]

    def find(self, name: str, start: Path | str) -> Path | None:
        folder = str(start)
        if (name, folder) not in self._found:
            candidate = os.path.join(folder, "node_modules", name)
            parent = os.path.dirname(folder)
            if os.path.isfile(os.path.join(candidate, "package.json")) and not self._is_stand_in(name, candidate):
                self._found[name, folder] = Path(os.path.realpath(candidate))
            else:
                self._found[name, folder] = self.find(name, parent) if parent != folder else None
        return self._found[name, folder]

    def _is_stand_in(self, name: str, candidate: str) -> bool:
        stand_in = os.path.join(self._hosts_own, "node_modules", name)
        return self.host_has(name) and os.path.realpath(candidate) == os.path.realpath(stand_in)

    def in_installation(self, name: str) -> Path | None:
        return self.find(name, self.release.installed_at) if self.release.installed_at else None

    def host_has(self, name: str) -> bool:
        return name in self.release.survey.packages

    def host_may_have(self, name: str) -> bool:
        if self.release.installed_at:
            return self.in_installation(name) is not None
        return self.host_has(name) or (name.startswith(OWN_SCOPE) and not self.release.is_fully_known)

    def resolve(self, specifier: str, importer: Path, base: Path) -> Path | None:
        """The file that an import leads to; None if it is the host's. Raises Rejected if there is none."""
        file = local_file(specifier, base)
        if file is None:
            name, subpath = split_specifier(specifier)
            if ":" in name or name.startswith("#") or _NODE_MODULES.fullmatch(name):
                return None
            package = self.find(name, base) or self._itself(name, base) or self.find(name, self.target.dir)
            if package is None:
                if self.host_may_have(name):
                    return None
                raise Rejected(importer, msg("it needs the package {name}, which is not installed", name=name))
            importer = package / "package.json"
            file = self._entry(package, subpath)
        if not file.is_file() and not Path(re.split(r"[?#]", str(file))[0]).is_file():
            raise Rejected(importer, msg("it names the file {path}, which does not exist", path=file))
        self.code.add(file)
        return file

    @property
    def files_read(self) -> set[Path]:
        return self.code | {package / "package.json" for package in self._manifests}

    def _itself(self, name: str, base: Path) -> Path | None:
        package = next((folder for folder in (base, *base.parents) if (folder / "package.json").is_file()), None)
        return package if package and self.manifest(package).get("name") == name else None

    def _entry(self, package: Path, subpath: str) -> Path:
        manifest = self.manifest(package)
        if manifest.get("exports") is not None:
            entry = exported(manifest["exports"], subpath)
            if entry is None:
                raise Rejected(package / "package.json", msg("its exports have no entry for {path}", path=subpath))
            return package / entry
        if subpath != ".":
            return package / subpath
        main = manifest.get("main") if isinstance(manifest.get("main"), str) else "index.js"
        guesses = [f"{main}{end}" for end in ("", ".js", ".json", ".node", "/index.js")] + ["index.js"]
        return next((package / guess for guess in guesses if (package / guess).is_file()), package / guesses[0])

    def follow_imports(self, entry: Path) -> None:
        """Raises Rejected for the first import that leads nowhere. Dependencies are found, not followed."""
        queue = [entry]
        seen = {entry}
        for file in queue:
            if file.suffix not in (".js", ".mjs") or not file.is_file():
                continue
            source = (read_bytes(file) or b"").decode(errors="replace")
            position = 0
            while match := _LEADING.match(source, position):
                position = match.end()
                try:
                    found = self.resolve(match[1], file, file.parent)
                except Rejected as error:
                    error.line = source.count("\n", 0, position) + 1 if error.file == file else error.line
                    raise
                if found and match[1].startswith(".") and found not in seen:
                    seen.add(found)
                    queue.append(found)

    def read_dependencies(self, package: Path) -> None:
        """DSH reads every dependency's manifest as it starts. Raises Rejected for a damaged one."""
        queue = [package]
        for current in queue:
            manifest = self.manifest(current)
            for name in names_in(manifest.get("dependencies")) + names_in(manifest.get("peerDependencies")):
                if not self.host_has(name) and (found := self.find(name, current)) and found not in self._followed:
                    self._followed.add(found)
                    queue.append(found)

    def package_of(self, specifier: str) -> Path | None:
        name, subpath = split_specifier(specifier)
        is_bare = subpath == "." and local_file(specifier, self.target.dir) is None
        return self.find(name, self.target.dir) if is_bare else None

    def missing_browser_half(self, package: Path) -> bool:
        manifest = self.manifest(package)
        if dig(manifest, "dsh", "client", "platform") != "web":
            return False
        client = exported(manifest.get("exports"), "./client", ("default",))
        return client is None or not (package / client).is_file()

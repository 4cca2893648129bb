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
from tray_app.system.files import read_bytes, within

OWN_SCOPE = "@deepseek-ai/"
_NODE_MODULES = re.compile(
    r"assert|async_hooks|buffer|child_process|cluster|console|constants|crypto|dgram|diagnostics_channel|dns|domain"
    r"|events|fs|http|http2|https|inspector|module|net|os|path|perf_hooks|process|punycode|querystring|readline|repl"
    r"|stream|string_decoder|sys|timers|tls|trace_events|tty|url|util|v8|vm|wasi|worker_threads|zlib|electron"
)
_CONDITIONS = ("node", "node-addons", "module-sync", "import", "default")
# This matches only the imports at the top of a file. Further down, such a line could be part of a string.
_LEADING = re.compile(
    r"""(?:\s+|;|\ufeff|#![^\n]*|//[^\n]*|/\*.*?\*/|["']use \w+["'])*+"""
    r"""(?:import\s*(?!type\s)(?:[\w$\s,*{}]+?from\s*)?|export\s*[*{][\w$\s,}]*?from\s*)["']([^"'\n]+)["']""",
    re.DOTALL,
)


def split_specifier(specifier: str) -> tuple[str, str]:
    """Splits an import into its package and its subpath, as in `@scope/name` and `./file`."""
    parts = specifier.split("/")
    length = 2 if specifier.startswith("@") else 1
    return "/".join(parts[:length]), "/".join([".", *parts[length:]])


def local_file(specifier: str, base: Path) -> Path | None:
    """Returns the file that an import names by a path or a file URL, or None if it names a package."""
    if specifier.startswith("file:"):
        path = unquote(re.split(r"[?#]", re.sub(r"^file:(//(?=/))?", "", specifier))[0])
        return Path(path[1:] if os.name == "nt" and re.match(r"/\w:", path) else path)
    if specifier.startswith(("./", "../")) or os.path.isabs(specifier):
        return Path(os.path.normpath(base / specifier))
    return None


def _export_target(target: Any, conditions: tuple[str, ...]) -> str | None:
    """Returns the first path in a nest of conditions and fallbacks that applies."""
    if isinstance(target, dict):
        target = [value for key, value in target.items() if key in conditions]
    if isinstance(target, list):
        for alternative in target:
            path = _export_target(alternative, conditions)
            if path:
                return path
    return target if isinstance(target, str) else None


def exported(exports: Any, subpath: str, conditions: tuple[str, ...] = _CONDITIONS) -> str | None:
    """Returns the file that a manifest's `exports` give for a subpath, or None if they give none."""
    if not any(key.startswith(".") for key in names_in(exports)):
        exports = {".": exports}
    if subpath in exports:
        return _export_target(exports[subpath], conditions)
    patterns = [key for key in exports if "*" in key]
    for pattern in sorted(patterns, key=lambda key: -key.index("*")):  # The longest prefix wins.
        prefix, _, suffix = pattern.partition("*")
        if subpath.startswith(prefix) and subpath.endswith(suffix):
            target = _export_target(exports[pattern], conditions)
            if target:
                return target.replace("*", subpath[len(prefix) : len(subpath) - len(suffix)])
    return None


class Packages:
    """Resolves the packages of one profile. It caches what it reads, so make a new one for each check."""

    def __init__(self, target: StartTarget, release: Release) -> None:
        self.target = target
        self.release = release
        self._manifests: dict[Path, dict[str, Any]] = {}
        self._locations: dict[tuple[str, str], Path | None] = {}
        self._followed: set[Path] = set()
        self.code: set[Path] = set()  # every file that an import was traced to
        # DSH 0.1 fills this folder with stand-ins for its own packages at every start.
        self._profiles_folder = str(target.home / "profiles")
        served = (self._profiles_folder, target.dir, release.installed_at)
        self._served_folders = [os.path.realpath(folder) for folder in served if folder]

    def manifest(self, package: Path) -> dict[str, Any]:
        if package not in self._manifests:
            self._manifests[package] = read_object(package / "package.json") or {}
        return self._manifests[package]

    def find(self, name: str, start: Path | str) -> Path | None:
        """Looks for a package in the `node_modules` of `start` and of each folder above it."""
        folder = str(start)
        if (name, folder) not in self._locations:
            candidate = os.path.join(folder, "node_modules", name)
            parent = os.path.dirname(folder)
            if os.path.isfile(os.path.join(candidate, "package.json")) and not self._is_stand_in(name, candidate):
                self._locations[name, folder] = Path(os.path.realpath(candidate))
            else:
                self._locations[name, folder] = self.find(name, parent) if parent != folder else None
        return self._locations[name, folder]

    def _is_stand_in(self, name: str, candidate: str) -> bool:
        stand_in = os.path.join(self._profiles_folder, "node_modules", name)
        return self.host_has(name) and os.path.realpath(candidate) == os.path.realpath(stand_in)

    def in_installation(self, name: str) -> Path | None:
        return self.find(name, self.release.installed_at) if self.release.installed_at else None

    def host_has(self, name: str) -> bool:
        """Whether the package was seen in the surveyed release of this family."""
        return name in self.release.survey.packages

    def host_may_have(self, name: str) -> bool:
        """Whether DSH brings the package along, or could do so in a release that was not surveyed."""
        if self.release.installed_at:
            return self.in_installation(name) is not None
        return self.host_has(name) or (name.startswith(OWN_SCOPE) and not self.release.is_fully_known)

    def resolve(self, specifier: str, importer: Path, base: Path) -> Path | None:
        """Returns the file that an import leads to, or None if the host provides it. Raises Rejected otherwise."""
        file = local_file(specifier, base)
        if file is None:
            name, subpath = split_specifier(specifier)
            if ":" in name or name.startswith("#") or _NODE_MODULES.fullmatch(name):
                return None
            package = self.find(name, base) or self._enclosing_package(name, base)
            if package is None and self._is_left_to_node(name, importer):
                cause = msg("it lies outside the profile, and imports {name} without having or declaring it", name=name)
                raise Rejected(importer, cause)
            package = package or self.find(name, self.target.dir)
            if package is None:
                if self.host_may_have(name):
                    return None
                raise Rejected(importer, msg("it needs the package {name}, which is not installed", name=name))
            importer = package / "package.json"
            file = self._entry_file(package, subpath)
        if not file.is_file() and not Path(re.split(r"[?#]", str(file))[0]).is_file():
            raise Rejected(importer, msg("it names the file {path}, which does not exist", path=file))
        self.code.add(file)
        return file

    def _is_left_to_node(self, name: str, importer: Path) -> bool:
        """Whether DSH does not help this file to find a package.

        It supplies its packages to code in the profiles. Linked code only gets those that it declares as peers.
        """
        if importer not in self.code:  # It is a patch, whose rows are resolved from the profile.
            return False
        real = Path(os.path.realpath(importer))
        if any(within(str(real), folder) for folder in self._served_folders):
            return False
        enclosing = (folder for folder in real.parents if (folder / "package.json").is_file())
        return not any(name in names_in(self.manifest(folder).get("peerDependencies")) for folder in enclosing)

    @property
    def files_read(self) -> set[Path]:
        return self.code | {package / "package.json" for package in self._manifests}

    def _enclosing_package(self, name: str, base: Path) -> Path | None:
        """Returns the package around `base` if it has this name, since a package may import itself by name."""
        package = next((folder for folder in (base, *base.parents) if (folder / "package.json").is_file()), None)
        return package if package and self.manifest(package).get("name") == name else None

    def _entry_file(self, package: Path, subpath: str) -> Path:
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
        """Follows a file's relative imports, and raises Rejected for the first import that leads nowhere.

        Dependencies are looked for, but their own imports are not followed.
        """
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
                    imported = self.resolve(match[1], file, file.parent)
                except Rejected as error:
                    if error.file == file:
                        error.line = source.count("\n", 0, position) + 1
                    raise
                if imported and match[1].startswith(".") and imported not in seen:
                    seen.add(imported)
                    queue.append(imported)

    def read_dependencies(self, package: Path) -> None:
        """Reads every dependency's manifest, as DSH does at a start. Raises Rejected for a damaged one."""
        queue = [package]
        for current in queue:
            manifest = self.manifest(current)
            for name in names_in(manifest.get("dependencies")) + names_in(manifest.get("peerDependencies")):
                dependency = None if self.host_has(name) else self.find(name, current)
                if dependency and dependency not in self._followed:
                    self._followed.add(dependency)
                    queue.append(dependency)

    def package_of(self, specifier: str) -> Path | None:
        """Returns the package that an import names as a whole. For a file or a subpath it returns None."""
        name, subpath = split_specifier(specifier)
        is_bare = subpath == "." and local_file(specifier, self.target.dir) is None
        return self.find(name, self.target.dir) if is_bare else None

    def missing_browser_half(self, package: Path) -> bool:
        """Whether the package declares code for the browser, and that file does not exist."""
        manifest = self.manifest(package)
        if dig(manifest, "dsh", "client", "platform") != "web":
            return False
        client = exported(manifest.get("exports"), "./client", ("default",))
        return client is None or not (package / client).is_file()

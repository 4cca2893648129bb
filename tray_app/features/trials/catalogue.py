"""Searches for plugins, and works out exactly which package a name, folder or archive stands for.

It asks npm, because npm knows which registry the user has.
"""

import hashlib
import json
import os
import re
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tray_app.dsh.profile.documents import dig, names_in
from tray_app.features.trials.records import Plugin
from tray_app.model.options import typed_path
from tray_app.model.problems import Refused, Unreadable
from tray_app.model.text import msg
from tray_app.model.views import Suggestion, Suggestions
from tray_app.system import programs
from tray_app.system.files import read_json

_NAME = r"(?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*"
_VERSION = re.compile(r"\d+\.\d+\.\d+[\w.+-]*", re.ASCII)
_REGISTRY_SPEC = re.compile(rf"({_NAME})(@[\w.+~-]+)?", re.ASCII)
_IS_FOR_DSH = re.compile(r"\bdsh\b|deepseek.harness", re.IGNORECASE)
_SHELL_ACTS_ON = re.compile(r'[&|<>^%!"\x00-\x1f]')  # On Windows, npm and pnpm are run through cmd.exe.
_MAX_MANIFEST = 1 << 20


def _error_code(answer: Any, error_output: str) -> str | None:
    """Returns npm's code for an error, such as E404, from its JSON answer or else from its error output."""
    code = dig(answer, "error", "code")
    if code:
        return str(code)
    match = re.search(r"\bE[A-Z_0-9]{3,}\b", error_output)
    return match[0] if match else None


def _npm(folder: Path, *arguments: str) -> Any:
    """Runs npm and returns its JSON answer, or None if the package does not exist.

    It runs in the profile's folder, whose .npmrc may name the registry.
    """
    program = programs.find("npm") or programs.find("pnpm")
    if program is None:
        raise Refused(msg("npm was not found; it comes with Node.js"))
    options = ("--json", "--fetch-retries=0", "--fetch-timeout=15000", "--no-update-notifier", "--prefer-online")
    # npm gets a temporary cache, because its own is read-only in DSH's sandbox.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        cwd = next(path for path in (folder, *folder.parents) if path.is_dir())
        result = programs.run([program, *arguments, *options], 45, cwd, {"npm_config_cache": cache})
    try:
        answer = json.loads(result.output)
    except ValueError:
        answer = None
    if result.code == 0 and answer is None and result.output.strip():
        raise Refused(msg("npm's answer could not be read"))
    if result.code == 0:
        return answer
    code = _error_code(answer, result.errors) or str(result.code)
    if code == "E404":
        return None
    raise Refused(msg("the npm registry could not be reached ({code}); are you offline?", code=code))


def _manifest_or_none(folder: Path) -> Any:
    try:
        return read_json(folder / "package.json", dict[str, Any])
    except (Unreadable, OSError):
        return None


def _mentions_any(text: str, words: list[str]) -> bool:
    return any(word.casefold() in text.casefold() for word in words)


def _installed(profile: Path, words: list[str]) -> Iterator[Suggestion]:
    """Yields the profile's installed plugins that match any of the words."""
    for name in names_in(dig(_manifest_or_none(profile), "dependencies")):
        manifest = _manifest_or_none(profile / "node_modules" / name)
        text = f"{name} {dig(manifest, 'description')} {dig(manifest, 'keywords')}"
        if dig(manifest, "dsh") and _mentions_any(text, words):
            yield Suggestion(
                name=name,
                version=str(dig(manifest, "version")),
                description=str(dig(manifest, "description") or ""),
                publisher=str(dig(manifest, "author", "name") or dig(manifest, "author") or ""),
                installed=True,
            )


def _is_matching_plugin(hit: Any, words: list[str]) -> bool:
    """Whether a search result is meant for DSH and matches any of the words."""
    text = f"{dig(hit, 'name')} {dig(hit, 'description') or ''} {dig(hit, 'keywords')}".replace("_", " ")
    return bool(_IS_FOR_DSH.search(text)) and _mentions_any(text, words)


def _suggestion_from(hit: Any) -> Suggestion:
    """Converts a search result. A private registry answers with a package's whole record, which has other keys."""
    maintainers = list(dig(hit, "maintainers") or ())
    maintainer = maintainers[0] if maintainers else None
    publisher = dig(hit, "publisher", "username") or dig(maintainer, "username") or dig(maintainer, "name")
    return Suggestion(
        name=str(dig(hit, "name")),
        version=str(dig(hit, "version") or dig(hit, "dist-tags", "latest") or "?"),
        description=str(dig(hit, "description") or "")[:300],
        publisher=str(publisher or ""),
        date=str(dig(hit, "date") or dig(hit, "time", "modified") or "")[:10],
    )


def find(query: str, profile: Path) -> Suggestions:
    """Searches for plugins. Installed ones come first, and are returned even if the registry cannot be reached."""
    words = re.findall(r"\w[\w.-]*", query)
    if not words:
        raise Refused(msg("give some words to search for"))
    by_name = {suggestion.name: suggestion for suggestion in _installed(profile, words)}
    try:
        for terms in (["dsh", *words], words):  # Registries differ in whether every word has to match.
            hits = _npm(profile, "search", "--searchlimit=50", *terms) or ()
            for hit in hits:
                if _is_matching_plugin(hit, words):
                    suggestion = _suggestion_from(hit)
                    by_name.setdefault(suggestion.name, suggestion)
    except Refused as error:
        return Suggestions(list(by_name.values()), error.cause)
    return Suggestions(list(by_name.values()))


def digest_of(path: Path) -> str:
    """Returns a hash of an archive, or of the names and contents of a folder's files outside node_modules and .git."""
    digest = hashlib.sha256()
    files = [path] if path.is_file() else []
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(set(folders) - {"node_modules", ".git"})
        files += [Path(parent, name) for name in sorted(names)]
    for file in filter(Path.is_file, files):
        with file.open("rb") as content:
            digest.update(os.fsencode(file.relative_to(path)) + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _local_manifest(path: Path) -> Any:
    """Reads the package.json of a local folder or archive."""
    if path.is_dir():
        return read_json(path / "package.json", dict[str, Any])
    try:
        with tarfile.open(path) as archive:
            member = next(
                entry
                for entry in archive
                if re.fullmatch(r"(\./)?[^/]+/package\.json", entry.name) and entry.size < _MAX_MANIFEST
            )
            file = archive.extractfile(member)
            return json.loads(file.read() if file else b"")
    except (tarfile.TarError, StopIteration, ValueError, EOFError):
        raise Refused(msg("{path} is not a package archive", path=path)) from None


def normalised(spec: str) -> str:
    """Returns a registry name as it is, and makes a local path absolute. It does not use the network."""
    spec = spec.strip()
    if _REGISTRY_SPEC.fullmatch(spec) and not spec.endswith((".tgz", ".tar.gz")):
        return spec
    path = typed_path(spec.removeprefix("file:"))
    if not path.exists():
        raise Refused(msg("{spec} is not a registry name, a folder or an archive", spec=spec))
    if os.name == "nt" and _SHELL_ACTS_ON.search(str(path)):
        raise Refused(msg("{path} has a character that pnpm cannot be given on Windows; move it elsewhere", path=path))
    return str(path)


def resolve(spec: str, profile: Path) -> Plugin:
    """Returns the exact package and version that a registry name, a folder or an archive stands for."""
    spec = normalised(spec)
    is_local = os.path.isabs(spec)
    if is_local:
        manifest = _local_manifest(Path(spec))
    else:
        manifest = _npm(profile, "view", spec)
        if isinstance(manifest, list) and manifest:  # Several versions match.
            manifest = manifest[-1]
    name = str(dig(manifest, "name") or "")
    version = str(dig(manifest, "version") or "")
    if not (re.fullmatch(_NAME, name, re.ASCII) and _VERSION.fullmatch(version)):
        raise Refused(msg("no package was found for {spec}", spec=spec))
    if is_local:
        return Plugin(name, version, spec=f"file:{spec}", digest=digest_of(Path(spec)))
    return Plugin(name, version, spec=f"{name}@{version}")

"""Finding plugins, and what exactly a name, folder or archive stands for. npm knows the user's registry."""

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
from tray_app.model.options import as_folder
from tray_app.model.problems import Refused, Unreadable
from tray_app.model.text import msg
from tray_app.model.views import Suggestion, Suggestions
from tray_app.system import programs
from tray_app.system.files import read_json

_NAME = r"(?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*"
_VERSION = re.compile(r"\d+\.\d+\.\d+[\w.+-]*", re.ASCII)
_REGISTRY_SPEC = re.compile(rf"({_NAME})(@[\w.+~-]+)?", re.ASCII)
_IS_FOR_DSH = re.compile(r"\bdsh\b|deepseek.harness", re.IGNORECASE)
_SHELL_ACTS_ON = re.compile(r'[&|<>^%!"\x00-\x1f]')  # on Windows, npm and pnpm are run through cmd.exe
_MAX_MANIFEST = 1 << 20


def _npm(folder: Path, *arguments: str) -> Any:
    """In the profile's folder, whose .npmrc may name the registry."""
    program = programs.find("npm") or programs.find("pnpm")
    if program is None:
        raise Refused(msg("npm was not found; it comes with Node.js"))
    quiet = ("--json", "--fetch-retries=0", "--fetch-timeout=15000", "--no-update-notifier", "--prefer-online")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:  # npm's own is read-only in DSH's sandbox
        there = next(filter(Path.is_dir, (folder, *folder.parents)))
        done = programs.run([program, *arguments, *quiet], 45, there, {"npm_config_cache": cache})
    try:
        answer = json.loads(done.output)
    except ValueError:
        answer = None
    if done.code == 0:
        return answer
    code = str(dig(answer, "error", "code") or next(iter(re.findall(r"\bE[A-Z_0-9]{3,}\b", done.errors)), done.code))
    if code == "E404":
        return None
    raise Refused(msg("the npm registry could not be reached ({code}); are you offline?", code=code))


def _installed(profile: Path, words: list[str]) -> Iterator[Suggestion]:
    def manifest(folder: Path) -> Any:
        try:
            return read_json(folder / "package.json", dict[str, Any])
        except (Unreadable, OSError):
            return None

    for name in names_in(dig(manifest(profile), "dependencies")):
        found = manifest(profile / "node_modules" / name)
        text = f"{name} {dig(found, 'description')} {dig(found, 'keywords')}".casefold()
        if dig(found, "dsh") and any(word.casefold() in text for word in words):
            author = dig(found, "author", "name") or dig(found, "author") or ""
            yield Suggestion(
                name, str(dig(found, "version")), str(dig(found, "description") or ""), str(author), installed=True
            )


def find(query: str, profile: Path) -> Suggestions:
    """Installed plugins come first, and still come when the registry cannot be reached."""
    words = re.findall(r"\w[\w.-]*", query)
    if not words:
        raise Refused(msg("give some words to search for"))
    found = {suggestion.name: suggestion for suggestion in _installed(profile, words)}
    try:
        for terms in (["dsh", *words], words):  # registries differ in whether every word has to match
            for hit in _npm(profile, "search", "--searchlimit=50", *terms) or ():
                name = str(dig(hit, "name"))
                description = str(dig(hit, "description") or "")
                text = f"{name} {description} {dig(hit, 'keywords')}".replace("_", " ")
                if _IS_FOR_DSH.search(text) and any(word.casefold() in text.casefold() for word in words):
                    maintainer = next(iter(dig(hit, "maintainers") or ()), None)
                    who = dig(hit, "publisher", "username") or dig(maintainer, "username") or dig(maintainer, "name")
                    # Private registries answer with the package's whole record instead.
                    date = str(dig(hit, "date") or dig(hit, "time", "modified") or "")[:10]
                    version = str(dig(hit, "version") or dig(hit, "dist-tags", "latest") or "?")
                    found.setdefault(name, Suggestion(name, version, description[:300], str(who or ""), date))
    except Refused as error:
        return Suggestions(list(found.values()), error.cause)
    return Suggestions(list(found.values()))


def digest_of(path: Path) -> str:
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
    if path.is_dir():
        return read_json(path / "package.json", dict[str, Any])
    try:
        with tarfile.open(path) as archive:
            member = next(
                m for m in archive if re.fullmatch(r"(\./)?[^/]+/package\.json", m.name) and m.size < _MAX_MANIFEST
            )
            content = archive.extractfile(member)
            return json.loads((content and content.read()) or b"")
    except (tarfile.TarError, StopIteration, ValueError, EOFError):
        raise Refused(msg("{path} is not a package archive", path=path)) from None


def normalised(spec: str) -> str:
    """A registry name as it is, a local path made absolute. Touches no network."""
    spec = spec.strip()
    if _REGISTRY_SPEC.fullmatch(spec) and not spec.endswith((".tgz", ".tar.gz")):
        return spec
    path = as_folder(spec.removeprefix("file:"))
    if not path.exists():
        raise Refused(msg("{spec} is not a registry name, a folder or an archive", spec=spec))
    if os.name == "nt" and _SHELL_ACTS_ON.search(str(path)):
        raise Refused(msg("{path} has a character that pnpm cannot be given on Windows; move it elsewhere", path=path))
    return str(path)


def resolve(spec: str, profile: Path) -> Plugin:
    spec = normalised(spec)
    is_local = os.path.isabs(spec)
    if is_local:
        manifest = _local_manifest(Path(spec))
    else:
        manifest = _npm(profile, "view", spec)
        manifest = manifest[-1] if isinstance(manifest, list) and manifest else manifest
    name = str(dig(manifest, "name") or "")
    version = str(dig(manifest, "version") or "")
    if not (re.fullmatch(_NAME, name, re.ASCII) and _VERSION.fullmatch(version)):
        raise Refused(msg("no package was found for {spec}", spec=spec))
    return (
        Plugin(name, version, f"file:{spec}", digest_of(Path(spec)))
        if is_local
        else Plugin(name, version, f"{name}@{version}")
    )

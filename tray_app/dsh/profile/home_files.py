"""The files outside the profile that a start depends on."""

import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import psutil
from msgspec import Struct

from tray_app.dsh.profile import log_layout
from tray_app.dsh.profile.bundles import file_fault, plugin_failure
from tray_app.dsh.profile.documents import Quoted, dig, parse_yaml, read_object, read_text
from tray_app.dsh.profile.faults import Fault, Rejected, StartOutcome, StartTarget
from tray_app.dsh.profile.holders import HeldByHosts
from tray_app.dsh.profile.packages import OWN_SCOPE
from tray_app.dsh.profile.release import Release
from tray_app.dsh.profile.rows import PluginRow, Tree
from tray_app.model.text import msg
from tray_app.system.files import entries, is_link, read_bytes

KEY_STORE = ".credentials.yaml"
_MOVES = {"root", "path", "compression"}  # config keys that change where a plugin keeps its files
_MAX_LOG_FAULTS = 20
_PROXIES = re.compile(r"(HTTPS?|ALL|NO)_PROXY")
_RESERVED = re.compile(
    r"(DSH|XDG|DYLD|BASH_FUNC)_.*|(HTTPS?|ALL|NO)_PROXY|PATH|HOME|USERPROFILE|SHELL|ENV|BASH_ENV|(SHELL|BASH)OPTS"
    r"|NODE_(OPTIONS|PATH|EXTRA_CA_CERTS|TLS_REJECT_UNAUTHORIZED)|LD_(PRELOAD|LIBRARY_PATH|AUDIT)|PERL5(OPT|LIB)"
    r"|PYTHON(STARTUP|PATH|HOME)|RUBY(OPT|LIB)|(JAVA_TOOL|_JAVA|JDK_JAVA)_OPTIONS|EDITOR|VISUAL|PAGER|BROWSER"
    r"|GIT_(SSH|SSH_COMMAND|EXTERNAL_DIFF|PAGER|EDITOR|ASKPASS|CONFIG_(GLOBAL|SYSTEM|COUNT))|SSH_ASKPASS"
    r"|DEEPSEEK_(SEARCH_)?BASE_URL|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
)
# A quoted value may span lines, and those lines set nothing.
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([^\s=#]+)[ \t]*=[ \t]*(?:"[^"]*"|'[^']*'|`[^`]*`)?""", re.MULTILINE
)


def assigned_names(env_file: Path) -> Iterator[tuple[str, int]]:
    """The names that a .env file sets, with their lines. Values are not kept."""
    text = (read_bytes(env_file) or b"").decode(errors="replace") if env_file.is_file() else ""
    line = 1
    position = 0
    for match in _ASSIGNMENT.finditer(text):
        line = line + text.count("\n", position, match.start())
        position = match.start()
        yield match[1], line


def _reserved_names(target: StartTarget) -> Iterator[Fault]:
    for folder in dict.fromkeys(filter(None, (target.home, target.cwd))):
        for name, line in assigned_names(folder / ".env"):
            if _RESERVED.fullmatch(name.upper()) and not (folder == target.home and _PROXIES.fullmatch(name.upper())):
                cause = msg("it sets {name}, which DSH does not allow in a .env file", name=name)
                fix = msg("Remove that line, or start DSH from another folder.")
                yield Fault("env", StartOutcome.FAILS, folder / ".env", cause, fix, line)


def check_key_store(path: Path, release: Release) -> None:
    """Raises Rejected if DSH would refuse this key store."""
    text = read_text(path)
    if text is None:
        return
    if sys.platform != "win32" and path.stat().st_mode & 0o077:
        raise Rejected(path, msg("other users may read it, and DSH requires mode 600"))
    store = parse_yaml(path, text, strict_tags=False) or {}
    wrong_layout = Rejected(path, msg("it does not have the layout that DSH expects"))
    if not isinstance(store, dict):
        raise wrong_layout
    keys = store  # A store without a version holds nothing but keys.
    records: object = {}
    if "version" in store:
        keys = store.get("refs") or {}
        records = store.get("records") or {}
        if not isinstance(keys, dict) or store["version"] != "1" or isinstance(store["version"], Quoted):
            raise wrong_layout
        if release.is_strict and set(store) - {"version", "refs", "records"}:
            raise wrong_layout
    if not all(value and isinstance(value, str) for value in keys.values()):
        raise Rejected(path, msg("one of its keys has no value"))
    if not isinstance(records, dict):
        raise wrong_layout
    if any(dig(record, "kind") not in ("api-key", "grant") for record in records.values()):
        raise wrong_layout


def _check_settings(path: Path, release: Release) -> None:
    text = read_text(path) if release.is_strict else None  # later releases carry on without it
    if text is not None and not isinstance(parse_yaml(path, text, strict_tags=False) or {}, dict):
        raise Rejected(path, msg("it does not have the layout that DSH expects"))


class _StoredWorkspace(Struct, rename="camel"):
    path: str
    title: str
    session_ids: list[str]
    created_at: str
    updated_at: str


def _check_workspaces(path: Path, _: Release) -> None:
    store = read_object(path)
    if store is not None and dig(store, "unit", "name") != "workspace":
        raise Rejected(path, msg("it does not have the layout that DSH expects"))
    try:
        msgspec.convert(dig(store, "tables", "workspaces") or {}, dict[str, _StoredWorkspace])
    except msgspec.ValidationError:
        cause = msg("a workspace lacks one of {keys}", keys=_StoredWorkspace.__struct_encode_fields__)
        raise Rejected(path, cause) from None


def _lists_logs(home: Path) -> bool:
    """Whether DSH lists the session logs as it starts: on its first start, and whenever it has workspaces."""
    try:
        store = read_object(home / "storages" / "workspace.json")
    except Rejected:
        return False
    return not dig(store, "global", "initialized") or bool(dig(store, "tables", "workspaces"))


def _key_store_lock(home: Path, release: Release, held: HeldByHosts) -> Iterator[Fault]:
    """Yields a fault for a stale lock on the key store.

    DSH 0.1 never takes a lock over, and 0.2 only takes over one that names a process which has gone.
    """
    lock = home / f"{KEY_STORE}.lock"
    if not os.path.lexists(lock) or held.is_their_lock(lock):
        return
    content = None if lock.is_dir() else read_bytes(lock)
    owner = re.fullmatch(rb"(\d{1,9})\n", content or b"")
    if release.is_strict or not owner or psutil.pid_exists(int(owner[1])):
        cause = msg("it is a lock that no running DSH holds, so DSH would wait for it until the start fails")
        yield Fault("lock", StartOutcome.FAILS, lock, cause, msg("Remove the lock."), stray=lock)


def _real_folders_among_links(home: Path, release: Release) -> Iterator[Fault]:
    """DSH 0.1 keeps profiles/node_modules itself, and stops at a folder that it did not make."""
    shared = home / "profiles" / "node_modules"
    for scope in (shared, shared / OWN_SCOPE):
        for entry in entries(scope):
            if not entry.is_dir() or is_link(entry):
                continue
            folder = Path(entry.path)
            is_dsh_package = folder.relative_to(shared).as_posix() in release.survey.packages
            if is_dsh_package and b"moduleFallback" not in (read_bytes(folder / "package.json") or b""):
                cause = msg("it is a real folder where DSH keeps a link of its own")
                yield Fault(
                    "fallback", StartOutcome.FAILS, folder, cause, msg("Move it out of DSH's home."), stray=folder
                )


def _uses_default_files(mounted: list[PluginRow], package: str) -> bool:
    """Whether one of DSH's packages is mounted, and keeps its files where they are by default."""
    for row in mounted:
        if row.name.value == f"{OWN_SCOPE}dsh-{package}":
            config = row.get("config")
            if not isinstance(config, dict) or _MOVES.isdisjoint(config):
                return True
    return False


def _file_faults(
    check: Callable[[Path, Release], None], path: Path, release: Release, outcome: StartOutcome
) -> Iterator[Fault]:
    try:
        check(path, release)
    except Rejected as error:
        fix = msg("Correct the file, or move it away so that DSH makes a new one.")
        yield file_fault("home-file", error, outcome, fix)


def faults(target: StartTarget, release: Release, tree: Tree, held: HeldByHosts) -> Iterator[Fault]:
    """Yields the faults in those of the home's files that this profile's rows would read."""
    home = target.home
    mounted = tree.mounted()
    failure = plugin_failure(release)
    uses_key_store = _uses_default_files(mounted, "credentials-local")
    uses_workspaces = _uses_default_files(mounted, "workspace")
    yield from _reserved_names(target)
    if uses_key_store:
        yield from _file_faults(check_key_store, home / KEY_STORE, release, StartOutcome.FAILS)
    if any(row.id == "settings" for row in mounted):
        yield from _file_faults(_check_settings, home / "settings.yaml", release, StartOutcome.FAILS)
    if uses_workspaces:
        yield from _file_faults(_check_workspaces, home / "storages/workspace.json", release, failure)
    if uses_key_store and _uses_default_files(mounted, "client-connection"):
        yield from _key_store_lock(home, release, held)
    if release.is_strict:
        yield from _real_folders_among_links(home, release)
    if uses_workspaces and _uses_default_files(mounted, "session-persistence-jsonl") and _lists_logs(home):
        yield from itertools.islice(log_layout.faults(home, release, failure), _MAX_LOG_FAULTS)

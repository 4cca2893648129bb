"""The files outside the profile that a start depends on."""

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from tray_app.dsh.logs import LogFolder
from tray_app.dsh.profile.bundles import file_fault, plugin_failure
from tray_app.dsh.profile.documents import dig, parse_yaml, read_object, read_text
from tray_app.dsh.profile.faults import Fault, Outcome, Rejected, Target
from tray_app.dsh.profile.release import Release
from tray_app.model.text import msg
from tray_app.system.files import open_shared, read_bytes

KEY_STORE = ".credentials.yaml"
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
    line, position = 1, 0
    for match in _ASSIGNMENT.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        yield match[1], line


def _reserved_names(target: Target) -> Iterator[Fault]:
    for folder in dict.fromkeys(filter(None, (target.home, target.cwd))):
        for name, line in assigned_names(folder / ".env"):
            if _RESERVED.fullmatch(name.upper()) and not (folder == target.home and _PROXIES.fullmatch(name.upper())):
                cause = msg("it sets {name}, which DSH does not allow in a .env file", name=name)
                fix = msg("Remove that line, or start DSH from another folder.")
                yield Fault("env", Outcome.FAILS, folder / ".env", cause, fix, line)


def check_key_store(path: Path, release: Release) -> None:
    if (text := read_text(path)) is None:
        return
    if sys.platform != "win32" and path.stat().st_mode & 0o077:
        raise Rejected(path, msg("other users may read it; DSH insists on mode 600"))
    store = parse_yaml(path, text, strict_tags=False) or {}
    keys = store.get("refs") or {} if isinstance(store, dict) and "version" in store else store
    known = isinstance(keys, dict) and store.get("version", "1") == "1"
    if not known or (release.is_strict and "version" in store and set(store) - {"version", "refs", "records"}):
        raise Rejected(path, msg("it does not have the layout that DSH expects"))
    if not all(value and isinstance(value, str) for value in keys.values()):
        raise Rejected(path, msg("one of its keys has no value"))


def _check_settings(path: Path, release: Release) -> None:
    text = read_text(path) if release.is_strict else None  # later releases carry on without it
    if text is not None and not isinstance(parse_yaml(path, text, strict_tags=False) or {}, dict):
        raise Rejected(path, msg("it does not have the layout that DSH expects"))


def _check_workspaces(path: Path, _: Release) -> None:
    if (store := read_object(path)) is not None and dig(store, "unit", "name") != "workspace":
        raise Rejected(path, msg("it does not have the layout that DSH expects"))


def _damaged_logs(home: Path) -> Iterator[Fault]:
    for log in LogFolder(home / "sessions", prunes_index=False).listing().logs:
        if log.path.endswith(".zstd"):
            with open_shared(Path(log.path)) as file:
                start = file.read(4)
            if len(start) == 4 and start != b"\x28\xb5\x2f\xfd":
                cause, fix = msg("its first frame is damaged"), msg("Move that session's folder out of DSH's home.")
                yield Fault("session-log", Outcome.FAILS, Path(log.path), cause, fix)


def faults(target: Target, release: Release, mounted: set[str]) -> Iterator[Fault]:
    yield from _reserved_names(target)
    checks: list[tuple[str, str, Callable[[Path, Release], None], Outcome]] = [
        ("credentials", KEY_STORE, check_key_store, Outcome.FAILS),
        ("settings", "settings.yaml", _check_settings, Outcome.FAILS),
        ("workspace", "storages/workspace.json", _check_workspaces, plugin_failure(release)),
    ]
    for row, name, check, outcome in checks:
        try:
            if row in mounted:
                check(target.home / name, release)
        except Rejected as error:
            fix = msg("Correct the file, or move it away so that DSH makes a new one.")
            yield file_fault("home-file", error, outcome, fix)
    if release.is_strict and "workspace" in mounted:
        yield from _damaged_logs(target.home)

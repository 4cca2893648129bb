"""Asks git without changing anything, taking a lock, fetching, or starting a program that a repository names."""

import os
import re
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from tray_app.git.folders import common_git_folder, git_folder
from tray_app.git.private_dir import PrivateGitDir, Settings
from tray_app.model.problems import Unreadable
from tray_app.model.secrets import mask
from tray_app.model.text import msg
from tray_app.system import sandbox
from tray_app.system.files import modified_at
from tray_app.system.programs import Finished

TIME_LIMIT = 60
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_TERMINAL_PROMPT": "0",
}
_REMOTE_URL = re.compile(r"remote\.(.+)\.(url|pushurl)")
_PARTLY_READ = re.compile(r"^(warning: could not open|error:).*|.*Permission denied", re.MULTILINE)
_last_settings: dict[Path, tuple[object, Settings]] = {}


def _refusal(finished: Finished) -> Unreadable:
    first_line = finished.errors.strip().partition("\n")[0]
    return Unreadable(msg("git refused: {error}", error=first_line[:300] or finished.code))


def _rewritten(url: str, settings: Settings, rule: str) -> str | None:
    """Applies the longest `url.<base>.<rule>` setting that matches the URL. Returns None if none does."""
    matches = []
    for key, prefix in settings:
        if key.startswith("url.") and key.endswith(f".{rule}") and url.startswith(prefix):
            base = key.removeprefix("url.").removesuffix(f".{rule}")
            matches.append((len(prefix), base + url.removeprefix(prefix)))
    return max(matches)[1] if matches else None


def _remote_urls(settings: Settings, for_pushing: bool) -> dict[str, tuple[str, ...]]:
    """Returns where each remote is pushed to, or fetched from. A password in a URL is masked."""
    urls: dict[str, dict[str, tuple[str, ...]]] = {"url": {}, "pushurl": {}}
    for key, value in settings:
        match = _REMOTE_URL.fullmatch(key)
        if match:
            name, kind = match.groups()
            only_for_pushing = _rewritten(value, settings, "pushinsteadof") if for_pushing and kind == "url" else None
            url = only_for_pushing or _rewritten(value, settings, "insteadof") or value
            urls[kind][name] = (*urls[kind].get(name, ()), mask(url))
    return dict(sorted((urls["url"] | urls["pushurl"] if for_pushing else urls["url"]).items()))


def repository_named(url: str) -> str:
    """Returns the host and the path of a URL, which are the same for its https and its ssh form."""
    without_user = re.sub(r"^(\w+://)?([^/@]+@)?", "", url)
    if os.path.isabs(url):
        return url.rstrip("/")
    return re.sub(r":(\d+/)?", "/", without_user, count=1).rstrip("/").removesuffix(".git").lower()


def _usual_hooks(folder: Path) -> str:
    return str(common_git_folder(folder) / "hooks")


class GitReader:
    """Runs git commands that only read. It sees the refs as they were when it was made."""

    def __init__(self, folder: Path, reuses_settings: bool = False) -> None:
        """With `reuses_settings`, it may miss a change of the last ten minutes in the user's own settings."""
        from tray_app.git.command import GitCommand

        self._git = GitCommand(folder, TIME_LIMIT)
        self._git.update_environment(**_ENVIRONMENT)
        self._git.set_persistent_git_options(no_pager=True, literal_pathspecs=True)
        self._git.require_supported_version()
        if not (git_folder(folder) / "HEAD").is_file():
            raise Unreadable(msg("it is not a git repository"))
        self.folder = folder
        settings = self._settings = (
            self._recent_settings() if reuses_settings else self._read_settings(git_folder(folder))
        )
        self._private_dir = PrivateGitDir(folder, settings)
        self.remotes = _remote_urls(settings, for_pushing=True)
        self.fetch_urls = _remote_urls(settings, for_pushing=False)
        self.is_partial_clone = any(key.endswith((".promisor", ".partialclone")) for key, _ in settings)
        self.trusts_modes = dict(settings).get("core.filemode", "true").lower() not in ("false", "no", "off", "0")
        self.hash_algorithm = dict(settings).get("extensions.objectformat", "sha1")
        self.hooks_folder = folder / os.path.expanduser(dict(settings).get("core.hookspath", _usual_hooks(folder)))

    @property
    def has_remotes(self) -> bool:
        return bool(self.remotes)

    @property
    def has_stash(self) -> bool:
        return any(name == "logs/refs/stash" or name.startswith("reftable/") for name in self._private_dir.files)

    @cached_property
    def refs(self) -> dict[str, str] | None:
        """The id of each ref, or None if they are kept in tables. They often answer what git would be started for."""
        files = self._private_dir.files
        if any(name.startswith("reftable/") for name in files):
            return None
        lines = os.fsdecode(files["packed-refs"]).split("\n")
        return {name: object_id for object_id, _, name in (line.partition(" ") for line in lines if line)}

    def has_same_refs(self, other: "GitReader") -> bool:
        return self._private_dir.files == other._private_dir.files

    def push_remote(self, branch: str | None) -> str | None:
        """Returns the remote that git's settings name for a push, or else `origin`, or else the first remote."""
        keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
        names = (*map(dict(self._settings).get, keys), "origin", *self.remotes)
        return next((name for name in names if name in self.remotes), None)

    def repository_settings(self, keys: str) -> Settings:
        """Returns the settings that the repository has added to the user's own, if their keys match this pattern."""
        matching = [(key, value) for key, value in self._settings if value and re.fullmatch(keys, key)]
        users = set(self._read_settings(Path(os.devnull))) if matching else set()
        return [setting for setting in matching if setting not in users]

    def pushes_elsewhere(self, remote: str) -> bool:
        """Whether a push goes to another repository than the one that is fetched. Git does not know what that has."""
        fetched = set(map(repository_named, self.fetch_urls.get(remote, ())[:1]))
        return not fetched.issuperset(map(repository_named, self.remotes[remote]))

    def _recent_settings(self) -> Settings:
        """This saves starting a program, which is slow on Windows."""
        state = (modified_at(common_git_folder(self.folder) / "config"), time.monotonic() // 600)
        known_state, settings = _last_settings.get(self.folder, (None, []))
        if known_state != state:
            settings = self._read_settings(git_folder(self.folder))
            _last_settings[self.folder] = (state, settings)
        return settings

    def _read_settings(self, git_dir: Path) -> Settings:
        """Lists git's settings. This is the only command that sees the real configuration, and it only prints it."""
        finished = self._git.run("config", list=True, null=True, env={"GIT_DIR": str(git_dir)})
        if finished.code or finished.errors:
            raise _refusal(finished)
        settings = []
        for entry in filter(None, finished.output.split("\0")):
            key, has_value, value = entry.partition("\n")
            settings.append((key, value if has_value else "true"))
        return settings

    def output(self, subcommand: str, *arguments: str, lines: Iterable[str] = (), **options: object) -> str:
        """Returns the output of a git command, which gets `lines` on its standard input.

        Raises Unreadable if git fails, or could give only part of the answer.
        """
        line_end = "\0" if subcommand == "check_attr" else "\n"  # Its `-z` applies to the input too.
        stdin_data = os.fsencode("".join(f"{line}{line_end}" for line in lines))
        with sandbox.temporary_folder("git") as place:
            environment = self._private_dir.write(place)
            finished = self._git.run(subcommand, *arguments, stdin_data=stdin_data, env=environment, **options)
        if finished.code:
            raise _refusal(finished)
        warning = _PARTLY_READ.search(finished.errors)
        if warning:
            raise Unreadable(msg("git refused: {error}", error=warning[0][:300]))
        return finished.output

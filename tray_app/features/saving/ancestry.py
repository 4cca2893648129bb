"""Chooses the parents of a save, so that a push sends nothing but the selected files.

A save starts from a commit that the remote has. Any other commit becomes its ancestor only if all of that commit is
selected, just as it is.
"""

import os
from collections.abc import Mapping

from msgspec import Struct

from tray_app.features.attribution import SessionWork
from tray_app.features.saving.files import Content
from tray_app.features.saving.secret_detector import adds_secret
from tray_app.git.reader import GitReader
from tray_app.git.repository import Commit, Repository, checked_out_branches, commits
from tray_app.git.saves import message_texts
from tray_app.model.problems import Refused
from tray_app.model.text import msg

Selection = Mapping[str, tuple[Content, ...]]  # the versions to save of each selected file


class Ancestry(Struct, frozen=True):
    """What a save on one branch can build on."""

    remote: str | None
    head: str | None
    base: str | None  # the newest commit below HEAD that the remote has; without a remote, HEAD itself
    tip: str | None  # the branch's tip, if an earlier save made it
    pushed_tip: str | None  # the branch's tip on that remote
    unsent: dict[str, Commit]  # the commits that the remote does not have, newest first
    candidates: dict[str, tuple[str, ...]]  # the session's commits and earlier saves among those, each with its files
    is_tip_at_risk: bool  # The branch holds something that no remote has.

    def reusable(self, selection: Selection) -> set[str]:
        """Returns the unsent commits whose files are all selected unchanged, and whose ancestors' files are too."""
        unchanged = set()
        for path, contents in selection.items():
            unchanged |= {(content.commit, path) for content in contents if content.text is None}
        reusable: set[str] = set()
        for commit in reversed(self.unsent.values()):
            paths = self.candidates.get(commit.id)
            if paths is None or not all((commit.id, path) in unchanged for path in paths):
                continue
            if all(parent in reusable or parent not in self.unsent for parent in commit.parents):
                reusable.add(commit.id)
        return reusable

    def continues_branch(self, reusable: set[str]) -> bool:
        """Whether the save can go on top of the branch's tip."""
        if self.tip is None:
            return False
        if self.remote is None:
            return True
        return self.tip in reusable and self.pushed_tip in (None, *self.ancestors(self.tip))

    def ancestors(self, commit_id: str | None) -> set[str]:
        """Returns the commit, its unsent ancestors, and their parents."""
        ancestors = {commit_id} if commit_id else set()
        for commit in self.unsent.values():
            if commit.id in ancestors:
                ancestors.update(commit.parents)
        return ancestors

    def parents(self, reusable: set[str]) -> tuple[str | None, tuple[str, ...]]:
        """Returns the commit whose files the save starts from, and the session's commits to add as further parents."""
        first = self.tip if self.continues_branch(reusable) else self.pushed_tip or self.base
        included = self.ancestors(first)
        further = []
        for commit in self.unsent.values():
            if commit.id in included:
                included.update(commit.parents)
            elif commit.id in reusable and not commit.is_a_save:
                further.append(commit.id)
                included.update(commit.parents)
        return first, tuple(further)


def _push_remote(git: GitReader, branch: str | None) -> str | None:
    """Returns the remote that git's settings name for a push, or else `origin`, or else the first remote."""
    keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    configured = [git.push_settings.get(key) for key in keys]
    for name in (*configured, "origin", *git.remotes):
        if name in git.remotes:
            return name
    return None


def _refuse_if_busy(repository: Repository, branch: str) -> None:
    if repository.unfinished_operation:
        operation, _ = repository.unfinished_operation
        raise Refused(msg("{dir} is in the middle of a {operation}", dir=repository.dir, operation=operation))
    if branch in checked_out_branches(repository.dir):
        raise Refused(msg("the branch {name} is checked out", name=branch))


def _candidates(session_work: SessionWork, unsent: dict[str, Commit]) -> dict[str, tuple[str, ...]]:
    items = (*session_work.claimed, *session_work.doubted)
    own_ids = {item.id for item in items if isinstance(item, Commit) and not item.is_stash}
    chosen = [commit for commit in unsent.values() if commit.id in own_ids or commit.is_a_save]
    messages = message_texts(session_work.unpushed_work.repository.git, (commit.id for commit in chosen))
    chosen = [commit for commit in chosen if not adds_secret(os.fsencode(messages[commit.id]))]
    paths: dict[str, list[str]] = {commit.id: [] for commit in chosen}
    for commit, delta in session_work.unpushed_work.history.deltas(chosen):
        paths[commit.id].append(delta.path)
    return {commit_id: tuple(commit_paths) for commit_id, commit_paths in paths.items()}


def read_ancestry(session_work: SessionWork, branch: str) -> Ancestry:
    """Raises Refused if nothing can be saved on that branch now."""
    repository = session_work.unpushed_work.repository
    _refuse_if_busy(repository, branch)
    remote = _push_remote(repository.git, repository.branch)
    tips = {ref.remote: ref.commit for ref in repository.saves if ref.branch == branch}
    tip = tips.get(None)
    own = [item.id for item in (*session_work.claimed, *session_work.doubted) if isinstance(item, Commit)]
    starts = [commit_id for commit_id in (repository.head, tip, *own) if commit_id]
    already_there = [f"--remotes={remote}"] if remote else list(filter(None, [repository.head]))
    listed = commits(repository.git, "--topo-order", "--not", *already_there, lines=starts, limit=-1) if starts else []
    unsent = {commit.id: commit for commit in listed}
    base = repository.head
    while base in unsent:
        base = unsent[base].first_parent
    return Ancestry(
        remote=remote,
        head=repository.head,
        base=base,
        tip=tip,
        pushed_tip=tips.get(remote) if remote else None,
        unsent=unsent,
        candidates=_candidates(session_work, unsent),
        is_tip_at_risk=any(commit.id == tip for commit in repository.unpushed),
    )

"""Whose change is it? By the record where there is one, and else by what the log lets one infer."""

import itertools
import os
from collections.abc import Iterator

from tray_app.features.work.content import EXECUTABLE, EXISTS
from tray_app.features.work.holdings import Holder, Holdings, Stake
from tray_app.features.work.inference import Inference
from tray_app.features.work.ownership import Actor, Ownership
from tray_app.features.work.records import Edit, Work
from tray_app.model.text import msg

_RENAMES_TRIED = 200


def _holders_of(edit: Edit, path: str, holdings: Holdings) -> Iterator[Holder]:
    held, history = holdings.everything.by_path.get(path, []), holdings.history
    history.load(delta for _, delta in held)
    for holder, delta in held:
        if holdings.not_pushed(
            edit.units & history.units([delta], edit.grain), path, edit.base, edit.grain, delta.olds
        ):
            yield holder


def _new_names(edit: Edit, holdings: Holdings) -> Iterator[str]:
    """Where a file has gone: the new files that have most of the lines that were added to it."""
    added = frozenset(unit for unit in edit.units if unit > max(EXISTS, EXECUTABLE))
    if added and not os.path.lexists(holdings.repository.dir / edit.path):
        for path in holdings.everything.new_files[:_RENAMES_TRIED]:
            there = holdings.history.units((delta for _, delta in holdings.everything.by_path[path]), edit.grain)
            if len(added & there) * 2 > len(added) and holdings.not_pushed(added, edit.path, edit.base, edit.grain):
                yield path


def _by_record(stake: Stake, actor: Actor) -> None:
    holdings, who = stake.holdings, msg("a subagent of this session") if actor.is_subagent else msg("this session")
    work, reason = actor.record.work.get(holdings.common) or Work(), msg("recorded around a call of {who}", who=who)
    for edit in work.edits:
        for path in dict.fromkeys([edit.path, *_new_names(edit, holdings)]):
            for holder in _holders_of(edit, path, holdings):
                if edit.is_doubtful:
                    stake.doubted.append(holder)
                else:
                    stake.own[holder] = reason
                    stake.paths.add(path)
                    stake.units.setdefault(path, set()).update(edit.units)
    if made := set(work.commits):
        stake.own |= {commit: reason for commit in holdings.commits if commit.id in made}


def stake_in(holdings: Holdings, ownership: Ownership) -> Stake:
    stake = Stake(holdings)
    if holdings.repository.changes or holdings.commits:
        with holdings.lock:
            for actor in ownership.actors:
                _by_record(stake, actor)
            Inference(stake, ownership).run()
    stake.doubted = list(itertools.filterfalse(stake.own.__contains__, dict.fromkeys(stake.doubted)))
    return stake

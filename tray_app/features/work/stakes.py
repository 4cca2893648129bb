"""Whose change is it? By the record where there is one, and else by what the log lets one infer."""

from collections.abc import Iterator

from tray_app.features.work.holdings import OPENED, Holder, Holdings, Stake
from tray_app.features.work.inference import Inference
from tray_app.features.work.ownership import Actor, Ownership
from tray_app.features.work.records import Edit, Work
from tray_app.features.work.renames import MAX_NEW_FILES, RenameFinder
from tray_app.model.text import msg


def _holders_of(edit: Edit, path: str, holdings: Holdings) -> Iterator[Holder]:
    held, history = holdings.everything.by_path.get(path, []), holdings.history
    history.load(delta for _, delta in held)
    for holder, delta in held:
        if holdings.not_pushed(
            edit.units & history.units([delta], edit.grain), path, edit.base, edit.grain, delta.olds
        ):
            yield holder


def _by_record(stake: Stake, actor: Actor, renames: RenameFinder) -> None:
    holdings, who = stake.holdings, msg("a subagent of this session") if actor.is_subagent else msg("this session")
    work, reason = actor.record.work.get(holdings.common) or Work(), msg("recorded around a call of {who}", who=who)
    for edit in work.edits:
        new_names = renames.new_names(edit)
        if not new_names and edit.path not in holdings.everything.by_path:
            for path in renames.possible_names(edit):
                stake.doubted += (holder for holder, _ in holdings.everything.by_path[path])
        for path in dict.fromkeys([edit.path, *new_names]):
            for holder in _holders_of(edit, path, holdings):
                if edit.is_doubtful:
                    stake.doubted.append(holder)
                else:
                    stake.own[holder] = reason
                    stake.paths.add(path)
                    stake.units.setdefault(path, set()).update(edit.units)
    if made := set(work.commits):
        stake.own |= {commit: reason for commit in holdings.commits if commit.id in made}


def _first_possible_write(holdings: Holdings, ownership: Ownership, inference: Inference) -> float:
    """A record has no times, so for recorded work that is when the session began."""
    recorded = (actor.activity.header for actor in ownership.actors if holdings.common in actor.record.work)
    return min([inference.first_write, *(header.created_at if header else 0 for header in recorded)])


def stake_in(holdings: Holdings, ownership: Ownership) -> Stake:
    stake = Stake(holdings)
    if not (holdings.repository.changes or holdings.commits):
        return stake
    with holdings.lock:
        renames = RenameFinder(holdings)
        for actor in ownership.actors:
            _by_record(stake, actor, renames)
        inference = Inference(stake, ownership)
        inference.run()
    if renames.has_reached_limit:
        cause = msg("a file that the session wrote is gone, and more than {count} new files could be it")
        stake.limits.append(cause.filled(count=MAX_NEW_FILES))
    if holdings.unopened_until >= _first_possible_write(holdings, ownership, inference):
        cause = msg("more than {count} unpushed commits or stashes were made since the session began")
        stake.limits.append(cause.filled(count=OPENED))
    stake.doubted = [holder for holder in dict.fromkeys(stake.doubted) if holder not in stake.own]
    return stake

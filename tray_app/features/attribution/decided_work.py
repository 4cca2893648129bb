"""Takes out of a session's work what the user keeps on this computer only, or has said is someone else's."""

from tray_app.features.attribution.decisions import Decisions, place_in_save
from tray_app.features.attribution.unpushed_work import ChangeOrCommit, SessionWork, UnpushedWork
from tray_app.git.repository import Change, Commit


def _changed_at(item: ChangeOrCommit, unpushed_work: UnpushedWork) -> float:
    return unpushed_work.last_changed(item) if isinstance(item, Change) else item.made_at


def _is_kept(item: ChangeOrCommit, paths: list[str], work: SessionWork, decisions: Decisions) -> bool:
    """Whether each of these files of the item was kept since it last changed, by itself or with its repository."""
    unpushed_work = work.unpushed_work

    def is_place_kept(place: str) -> bool:
        if isinstance(item, Commit) and item.is_a_save:
            return place_in_save(place, item.id) in decisions.kept
        return decisions.kept_until(place) >= _changed_at(item, unpushed_work)

    if is_place_kept(unpushed_work.whole_place):
        return True
    return bool(paths) and all(is_place_kept(unpushed_work.place(path)) for path in paths)


def _is_settled_doubt(item: ChangeOrCommit, work: SessionWork, decisions: Decisions) -> bool:
    unpushed_work = work.unpushed_work
    changed_at = _changed_at(item, unpushed_work)
    paths = unpushed_work.unpushed_paths_of(item)
    places = [unpushed_work.place(path) for path in paths] or [unpushed_work.whole_place]
    return all(decisions.disowned_until(place) >= changed_at for place in places)


def apply_decisions(work: SessionWork, decisions: Decisions) -> None:
    unpushed_work = work.unpushed_work
    work.doubted = [item for item in work.doubted if not _is_settled_doubt(item, work, decisions)]
    for item in work.claimed:
        paths = unpushed_work.unpushed_paths_of(item) or unpushed_work.paths_of(item)
        own_paths = [path for path in paths if path in work.paths] or paths
        if _is_kept(item, own_paths, work, decisions):
            work.kept[item] = own_paths
    for item in work.doubted:
        paths = unpushed_work.unpushed_paths_of(item)
        if _is_kept(item, paths, work, decisions):
            work.kept[item] = paths
    work.claimed = {item: reason for item, reason in work.claimed.items() if item not in work.kept}
    work.doubted = [item for item in work.doubted if item not in work.kept]

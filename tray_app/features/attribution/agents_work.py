"""Tells whether only agents have changed a file. That decides which files of a push are ticked at first."""

from collections.abc import Iterable

from tray_app.features.recording import Author, Edit
from tray_app.git.blobs import ABSENT, Blob
from tray_app.git.unpushed import Unpushed


class AgentsWork:
    """Follows the recorded edits of all sessions in one repository, from pushed content on."""

    def __init__(self, unpushed: Unpushed, edits: Iterable[Edit]) -> None:
        edits = sorted((edit for edit in edits if edit.after), key=lambda edit: edit.ended_at)
        self._answers: dict[tuple[bytes, Blob | None], bool] = {}
        if not edits:
            return
        free_of_the_user = {ABSENT.id, *unpushed.base_ids, *unpushed.pushed(edits[0].began_at).ids}
        committed = {delta.new.id: (delta.path, commit) for commit in unpushed.commits for delta in commit.deltas}
        for edit in edits:
            assert edit.after
            path, commit = committed.get(edit.after.id, (edit.path, None))
            is_a_copy = commit and path != edit.path and commit.made_at < edit.began_at
            sources = [edit.after] if is_a_copy else edit.before
            has_no_gap = edit.author is Author.AGENT and all(blob.id in free_of_the_user for blob in sources)
            if has_no_gap:
                free_of_the_user.add(edit.after.id)
            self._answers[edit.file, edit.after] = has_no_gap or self._answers.get((edit.file, edit.after), False)

    def is_only_theirs(self, path: str, blob: Blob) -> bool | None:
        """Whether recorded calls lead to that content with no gap. Returns None if no call was recorded leaving it."""
        return self._answers.get((path.encode(errors="surrogateescape"), blob))

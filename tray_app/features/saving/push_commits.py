"""Makes the commits of a push, without touching HEAD, the index, the working tree or any local branch."""

import os
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tray_app.features.saving.offers import Offer, Source
from tray_app.features.saving.risks import risk_of
from tray_app.features.store import blob_of
from tray_app.git.blobs import ABSENT, EXECUTABLE, REGULAR, Blob, parse_blob, working_blobs
from tray_app.git.reader import GitReader
from tray_app.git.saves import SaveMessage
from tray_app.git.writer import GitWriter

# Git refuses to commit for a user who has not told it their name.
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Closeout"), ("EMAIL", "closeout@localhost"))
}


class Committer(Struct):
    reader: GitReader
    git: GitWriter  # with an index of its own
    filters: Mapping[str, str]
    is_agents_now: Callable[[str, Blob], bool]
    held_back: list[str] = []  # the files that have got a secret or an edit by hand since the plan was made

    def _staged(self) -> dict[str, Blob]:
        records = (record.partition("\t") for record in self.git.run("ls_files", stage=True, z=True).split("\0")[:-1])
        return {path: parse_blob(*fields.split()[:2]) for fields, _, path in records}

    def _has_new_risk(self, offer: Offer, staged: Blob) -> bool:
        delta = offer.delta._replace(new=staged)
        is_in_lfs = self.filters.get(delta.path) == "lfs"
        risks = {risk_of(self.reader, delta, is_working_file, is_in_lfs) for is_working_file in (True, False)}
        return bool(risks - {None, offer.risk})

    def _stage_working_files(self, offers: Sequence[Offer]) -> list[tuple[str, str]]:
        """Takes the files as they are now, and looks again at those that have changed. Returns their other ids."""
        folder = self.reader.folder
        present = {offer.delta.path: offer for offer in offers if offer.delta.new.exists}
        modes = {path: offer.delta.new.mode for path, offer in present.items() if os.path.lexists(folder / path)}
        self.git.set_blobs({offer.delta.path: ABSENT for offer in offers if offer.delta.path not in modes})
        self.git.add_working_files(modes)
        staged = self._staged()
        aliases = []
        for path, now in working_blobs(self.reader, modes, {}).items():
            offer = present[path]
            blob = staged.get(path, ABSENT)
            if now == offer.delta.new and blob.mode in (REGULAR, EXECUTABLE):
                aliases += [(blob.id, other) for other in {now.id, blob_of(folder / path).id} - {blob.id}]
            if offer.delta.new in (blob, now):
                continue
            if self._has_new_risk(offer, blob) or (offer.is_agents and not self.is_agents_now(path, now)):
                self.held_back.append(path)
        self.git.set_blobs({path: present[path].delta.old for path in self.held_back})
        return sorted(aliases)

    def commit(self, source: Source, offers: Sequence[Offer], tip: str | None, message: SaveMessage) -> str:
        """Returns a commit of these files on top of the base and the branch's tip, or the tip if nothing is new."""
        self.git.run("read_tree", source.base or "--empty")
        aliases = []
        if source.name:
            self.git.set_blobs({offer.delta.path: offer.delta.new for offer in offers})
        else:
            aliases = self._stage_working_files(offers)
        tree = self.git.run("write_tree", missing_ok=True)  # A partial clone lacks the blobs that it never needed.
        if tip and tree == self.git.run("rev_parse", f"{tip}^{{tree}}"):
            known = SaveMessage.parse(self.git.run("cat_file", "commit", tip)).aliases
            if set(aliases) <= set(known):
                return tip
        text = replace(message, source=source.name, aliases=tuple(aliases)).as_text()
        has_identity = self.git.setting("user.name") and self.git.setting("user.email")
        stand_in = {} if has_identity else _IDENTITY
        is_signed = self.git.setting("commit.gpgSign", bool=True) == "true"
        parents = list(filter(None, dict.fromkeys([source.base, tip])))
        return self.git.run("commit_tree", tree, p=parents, gpg_sign=is_signed, stdin=text, env=stand_in)

"""Asks the session's own agent to fill in its handoff. Closeout reads none of the conversation."""

import os
import time
from pathlib import Path

from tray_app.dsh import companion
from tray_app.dsh.hosts import Host
from tray_app.dsh.sessions import short_name
from tray_app.features.handoffs import skeleton
from tray_app.features.handoffs.documents import WriteDocument
from tray_app.features.handoffs.ledger import existing_handoff, read_document
from tray_app.model.actions import Action, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.details import Details
from tray_app.model.text import Message, msg, tr, verbatim
from tray_app.model.views import DocumentPlan
from tray_app.system.files import canonical, read_bytes, within, write_atomically

_PATIENCE = 900.0  # seconds to wait for the agent's turn


class ByAgentPlan(Plan, frozen=True, kw_only=True):
    document: DocumentPlan | None  # None where the file is there already
    path: Path


class HandoffRequestDetails(Details, frozen=True):
    asked: bool
    prompt: str
    path: Path


def _is_busy(host: Host, session_id: str) -> bool:
    """Returns whether the session has a running turn or a queued prompt in this host."""
    memory = companion.host_memory(host)
    if not memory or not memory.sessions:
        return False
    return any(loaded.id == session_id and (loaded.queued or loaded.status == "running") for loaded in memory.sessions)


def _draft_path(handoff: Path, cwd: Path) -> Path | None:
    """Returns a file that a sandboxed agent can write instead, or None if the handoff is inside its folder."""
    if within(canonical(handoff), canonical(cwd)):
        return None
    return cwd / f".closeout-handoff-{os.urandom(4).hex()}"


class HandoffByAgent(Action[ByAgentPlan], frozen=True):
    """Writes the handoff's skeleton if there is none, and asks the agent to fill it in."""

    writing: WriteDocument
    waits: bool = False  # It returns only once the agent has finished, as it must before a quit.

    @property
    def label(self) -> Message:
        return msg("&Handoff…")

    @property
    def key(self) -> str:
        return f"session {self.target.id}"

    @property
    def target(self) -> Target:
        session_id = self.writing.report.details.session_info.id
        return Target(session_id, short_name(session_id))

    def plan(self) -> ByAgentPlan:
        facts = self.writing.facts
        existing = existing_handoff(facts)
        document = self.writing.plan()
        path = existing or document.path
        assert path
        return ByAgentPlan(
            title=msg("Ask the agent of {session} to write a handoff", session=facts.session.name),
            touches=Touches(paths=(path,) if existing else document.touches.paths, resources=(self.key,)),
            lines=(msg("This uses one model turn."), verbatim(path)),
            verb=msg("&Ask"),
            document=None if existing else document,
            path=path,
        )

    def _await_turn(self, host: Host, progress: Progress) -> None:
        progress.say(msg("The agent is writing…"))
        deadline = time.monotonic() + _PATIENCE
        session_id = self.writing.facts.session.id
        while not progress.cancel.wait(1) and time.monotonic() < deadline:
            if not _is_busy(host, session_id):
                return

    def _collect_draft(self, draft: Path, handoff: Path, host: Host, progress: Progress) -> None:
        """Waits for the agent, then moves its draft to the handoff, unless the handoff itself has changed."""
        before = read_bytes(handoff)
        self._await_turn(host, progress)
        content = read_bytes(draft)
        if content and read_bytes(handoff) == before:
            write_atomically(handoff, content, private=False)
            draft.unlink()

    def run(self, plan: ByAgentPlan, progress: Progress) -> Result:
        facts = self.writing.facts
        session = self.writing.facts.session
        if plan.document:
            self.writing.run(plan.document, progress)
        prompt = tr(
            "Fill in the handoff at {path} from this conversation. Replace each <!-- hint --> with facts, so that "
            "someone without this conversation can go on. Keep its first line and its headings, put no keys in it, and "
            "change nothing else.",
            path=str(plan.path),
        )
        draft = _draft_path(plan.path, Path(session.header.cwd or facts.cwd))
        fallback = tr("If your sandbox does not let you write there, write the whole text to {path}.", path=str(draft))
        try:
            host = companion.prompt(
                facts.dsh.fresh().hosts_for(session.log), f"{prompt} {fallback}" if draft else prompt, session.id
            )
        except companion.CompanionUnavailable as error:
            text = msg("No agent could be asked ({cause}). Paste this prompt into DSH.", cause=error.cause)
            return Result(Outcome.DONE, text, details=HandoffRequestDetails(False, prompt, plan.path), to_paste=prompt)
        text = msg("the agent was asked to fill in {path}", path=plan.path)
        if self.waits and not draft:
            self._await_turn(host, progress)
        if draft:
            self._collect_draft(draft, plan.path, host, progress)
            if not skeleton.is_untouched(read_document(plan.path)):
                text = msg("The handoff is written: {path}", path=plan.path)
        return done(text, details=HandoffRequestDetails(True, prompt, plan.path))

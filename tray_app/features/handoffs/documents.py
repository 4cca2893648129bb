"""Writes a handoff or a closing report. Closeout fills in what it knows and leaves the rest to the author."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.jobs import attempt
from tray_app.features.handoffs import ledger, skeleton
from tray_app.features.handoffs.ledger import handoffs, workspace
from tray_app.model.actions import Action, Consent, Outcome, Progress, Result, Touches
from tray_app.model.findings import Finding, Group, Topic
from tray_app.model.options import DocumentOptions
from tray_app.model.problems import Refused
from tray_app.model.reports import SessionReport
from tray_app.model.secrets import mask
from tray_app.model.text import Message, clock, msg, printable, tr
from tray_app.model.views import DocumentPlan
from tray_app.system.files import write_atomically


def _path_abbreviations(root: Path) -> list[tuple[str, str]]:
    """Pairs each spelling of the workspace root with ".", and the home folder with "~". The longest come first."""
    home = str(Path.home())
    spellings = {str(root), os.path.realpath(root)}
    spellings |= {"~" + spelling[len(home) :] for spelling in spellings if spelling.startswith(home + os.sep)}
    abbreviations = dict.fromkeys(spellings, ".")
    abbreviations.setdefault(home, "~")
    # The root of a file system has no base name, and abbreviating it would damage other paths.
    paths = sorted(filter(os.path.basename, abbreviations), key=len, reverse=True)
    return [(path, abbreviations[path]) for path in paths]


class _Writer:
    """Builds the Markdown sections that handoffs and closing reports are made of."""

    def __init__(self, facts: SessionFacts, report: SessionReport) -> None:
        self.facts = facts
        self.report = report
        self.root = facts.root
        self._abbreviations = _path_abbreviations(self.root)

    def text(self, value: object) -> str:
        """Makes a value safe for a document that may be shared.

        It shortens private paths, masks tokens, and escapes whatever Markdown or the ledger would act on.
        """
        text = printable(str(value))
        for old, new in self._abbreviations:
            text = re.sub(rf"(?<![\w.~/\\]){re.escape(old)}(?![\w-]|\.\w)", new, text, flags=re.ASCII)
        text = re.sub(r"^\.(?= )", "./", text)  # The root alone would look like a stray full stop.
        text = mask(text)
        for word in (ledger.SESSION_LABEL, ledger.NOT_A_HANDOFF):
            text = text.replace(word, f"{word[0]} {word[1:]}")
        return re.sub(r"[\\`*_\[\]<>|#&]|~(?=~)", r"\\\g<0>", text)

    def byline(self) -> str:
        session = self.facts.readable_session
        if session is None:
            return clock(self.facts.now)
        summary = session.summary
        return tr(
            "{written} · calls: {calls} · turns: {turns} · peak tokens: {tokens} · last active {when}",
            written=clock(self.facts.now),
            calls=summary.calls,
            turns=summary.turns,
            tokens=summary.max_tokens,
            when=clock(summary.last_event_at),
        )

    def hint(self, text: str) -> str:
        return f"<!-- {text} -->"

    def _findings(self, group: Group) -> list[Finding]:
        """Returns the findings of a group, apart from those about the handoff itself."""
        return [finding for finding in self.report.group(group) if finding.kind.topic is not Topic.HANDOFF]

    def state(self) -> Iterator[str]:
        """Yields the command that repeats the check, and then the check's findings."""
        session = self.facts.readable_session
        if session and session.log.short_id.isalnum():
            yield f"`closeout --session {session.log.short_id}`"
        else:
            yield "`closeout`"
        yield ""
        for group in (Group.MUST, Group.GLANCE, Group.FINE, Group.SKIPPED):
            for finding in self._findings(group):
                yield f"- {group.heading} · {self.text(finding.text)}"

    def key_files(self) -> Iterator[str]:
        details = self.report.details
        paths: list[str | Path] = []
        for repo in details.repos:
            paths += [os.path.join(repo.dir, file) for file in repo.session_files]
        for folder in details.temp:
            paths += [file.path for file in folder.files]
        yield self.hint(tr("Key files: keep those that matter, and say why."))
        yield from dict.fromkeys(f"- {self.text(os.path.normpath(path))}" for path in paths)

    def open_items(self) -> Iterator[str]:
        yield self.hint(tr("Open items: the first thing that whoever takes over should do."))
        for finding in self._findings(Group.MUST):
            yield f"- [ ] {self.text(finding.text)}"

    def sync(self) -> Iterator[str]:
        for script in sorted(self.root.glob("tools/dsh-sync.*")):
            yield "- " + tr("Run {script} to sync. Closeout has not run it.", script=self.text(script))
        yield self.hint(tr("Sync: what was pushed, published or copied elsewhere."))

    def compose(self, opening: list[str], sections: dict[str, list[str]]) -> str:
        document = list(opening)
        for heading, lines in sections.items():
            document += ["", f"## {heading}", "", *lines]
        return "\n".join(document) + "\n"

    def common(self) -> dict[str, list[str]]:
        """Returns the sections "What was done" and "Current state", which both kinds of document have."""
        return {
            "做了什么": [self.hint(tr("What was done: a line for each, with the command or file that shows it."))],
            "当前状态（可复跑验证）": list(self.state()),
        }

    def rollback(self) -> dict[str, list[str]]:
        return {"回滚点": [self.hint(tr("Rollback: how to undo this work, or none."))]}


def _is_handoff_of_session(path: Path, facts: SessionFacts) -> bool:
    """Returns whether the file is this session's handoff, either filled in or still a skeleton."""
    if path == attempt(lambda: handoffs(facts).handoff_of(facts.session.id), None):
        return True
    return path == attempt(lambda: handoffs(facts).handoff_of(facts.session.id, as_skeleton=True), None)


def _handoff_path(facts: SessionFacts, task: str) -> Path:
    """Chooses the handoff's file. If another session has the default name, this session's id is added to it."""
    name = ledger.safe_name(task or facts.cwd.name, 60) or "session"
    path = workspace(facts).ledger / f"（进行中）{clock(facts.now, '%Y%m%d')}-{name}.md"
    if not task and path.exists() and not _is_handoff_of_session(path, facts):
        return path.with_stem(f"{path.stem}-{ledger.safe_name(facts.session.log.short_id, 8)}")
    return path


def _handoff(facts: SessionFacts, report: SessionReport, task: str) -> str:
    session = facts.session
    writer = _Writer(facts, report)
    opening = [
        f"> {ledger.SESSION_LABEL}：{printable(session.id)}",
        "",
        f"# {writer.text(task or session.summary.title or facts.cwd.name)}",
        "",
        writer.byline(),
    ]
    sections = {
        "目标": [writer.hint(tr("Goal: in one line, what this session set out to do."))],
        **writer.common(),
        "关键文件": list(writer.key_files()),
        "未决 / 下一步": list(writer.open_items()),
        "开放问题": [writer.hint(tr("Open questions: what is undecided or unverified."))],
        **writer.rollback(),
    }
    return skeleton.marked(writer.compose(opening, sections))


def _closing_report(facts: SessionFacts, report: SessionReport, task: str) -> str:
    session = facts.readable_session
    writer = _Writer(facts, report)
    session_title = session.summary.title if session else None
    title = task or session_title or facts.cwd.name
    sections = {
        "结论": [writer.text(report.verdict_text)],
        **writer.common(),
        "未决 / 下一步": list(writer.open_items()),
        "收尾·同步": list(writer.sync()),
        **writer.rollback(),
    }
    return writer.compose([f"# {writer.text(title)}", "", writer.byline()], sections)


class WriteDocument(Action[DocumentPlan], frozen=True):
    facts: SessionFacts
    report: SessionReport
    options: DocumentOptions
    is_handoff: bool  # otherwise it is a closing report

    @property
    def label(self) -> Message:
        return msg("&Write handoff…") if self.is_handoff else msg("&Write report…")

    def plan(self) -> DocumentPlan:
        facts = self.facts
        task = self.options.task
        out = self.options.out
        path: Path | None
        if self.is_handoff:
            kind = "handoff"
            text = _handoff(facts, self.report, task)
            path = _handoff_path(facts, task)
        else:
            kind = "report"
            text = _closing_report(facts, self.report, task)
            path = facts.root / os.path.expanduser(out) if out else None
        title = msg("Handoff") if self.is_handoff else msg("Closing report")
        paths = [path] if path else []
        if self.is_handoff and workspace(facts).needs_stamp:
            paths.append(workspace(facts).ledger / ledger.STAMP)
        return DocumentPlan(
            title=title,
            touches=Touches(paths=tuple(paths)),
            consent=Consent.NAMED,
            verb=msg("&Write"),
            kind=kind,
            text=text,
            path=path,
            root=facts.root,
        )

    def run(self, plan: DocumentPlan, progress: Progress) -> Result:
        assert plan.path
        if os.path.lexists(plan.path) and not self.options.overwrite:
            raise Refused(msg("{path} already exists; add --force to overwrite it", path=plan.path))
        place = workspace(self.facts)
        # The stamp is written first. Otherwise a crash could leave a folder that belongs to no workspace.
        if self.is_handoff and place.needs_stamp:
            write_atomically(place.ledger / ledger.STAMP, os.fsencode(place.root) + b"\n", private=False)
        write_atomically(plan.path, plan.text.encode(), private=False)
        return Result(Outcome.DONE, msg("Written: {path}", path=str(plan.path)))

"""The handoff and the report: Closeout fills in what it knows and leaves the rest to the author."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.jobs import attempt
from tray_app.features.handoffs import ledger, skeleton
from tray_app.features.handoffs.ledger import handoffs, workspace
from tray_app.model.actions import Action, Consent, Outcome, Progress, Result, Touches
from tray_app.model.findings import Group, Topic
from tray_app.model.options import DocumentOptions
from tray_app.model.problems import Refused
from tray_app.model.reports import SessionReport
from tray_app.model.secrets import mask
from tray_app.model.text import Message, clock, msg, printable, tr
from tray_app.model.views import DocumentPlan
from tray_app.system.files import write_atomically


class _Writer:
    def __init__(self, facts: SessionFacts, report: SessionReport) -> None:
        self.facts = facts
        self.report = report
        self.root = facts.root
        home = str(Path.home())
        roots = {str(self.root), os.path.realpath(self.root)}
        roots |= {"~" + root[len(home) :] for root in roots if root.startswith(home + os.sep)}
        short = dict.fromkeys(roots, ".") | ({home: "~"} if home not in roots else {})
        self._short = sorted(
            ((old, new) for old, new in short.items() if os.path.basename(old)), key=lambda p: -len(p[0])
        )

    def text(self, value: object) -> str:
        """Documents get shared: no private paths, no tokens, and nothing that Markdown or the ledger acts on."""
        text = printable(str(value))
        for old, new in self._short:
            text = re.sub(rf"(?<![\w.~/\\]){re.escape(old)}(?![\w-]|\.\w)", new, text, flags=re.ASCII)
        text = re.sub(r"^\.(?= )", "./", text)  # the root itself, which would read as a stray full stop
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

    def state(self) -> Iterator[str]:
        session = self.facts.readable_session
        yield f"`closeout{f' --session {session.log.short_id}' if session and session.log.short_id.isalnum() else ''}`"
        yield ""
        for group in (Group.MUST, Group.GLANCE, Group.FINE, Group.SKIPPED):
            for finding in (finding for finding in self.report.group(group) if finding.kind.topic is not Topic.HANDOFF):
                yield f"- {group.heading} · {self.text(finding.text)}"

    def key_files(self) -> Iterator[str]:
        details = self.report.details
        paths = [os.path.join(repo.dir, file) for repo in details.repos for file in repo.session_files]
        paths += [file.path for folder in details.temp for file in folder.files]
        yield self.hint(tr("Key files: keep those that matter, and say why."))
        yield from dict.fromkeys(f"- {self.text(os.path.normpath(path))}" for path in paths)

    def open_items(self) -> Iterator[str]:
        yield self.hint(tr("Open items: the first thing that whoever takes over should do."))
        yield from (
            f"- [ ] {self.text(f.text)}" for f in self.report.group(Group.MUST) if f.kind.topic is not Topic.HANDOFF
        )

    def sync(self) -> Iterator[str]:
        scripts = sorted(self.root.glob("tools/dsh-sync.*"))
        yield from (f"- {tr('Run {script} to sync. Closeout has not run it.', script=self.text(s))}" for s in scripts)
        yield self.hint(tr("Sync: what was pushed, published or copied elsewhere."))

    def compose(self, opening: list[str], sections: dict[str, list[str]]) -> str:
        body = (line for heading, lines in sections.items() for line in ("", f"## {heading}", "", *lines))
        return "\n".join([*opening, *body, ""])

    def common(self) -> dict[str, list[str]]:
        return {
            "做了什么": [self.hint(tr("What was done: a line for each, with the command or file that shows it."))],
            "当前状态（可复跑验证）": list(self.state()),
        }

    def rollback(self) -> dict[str, list[str]]:
        return {"回滚点": [self.hint(tr("Rollback: how to undo this work, or none."))]}


def _handoff_path(facts: SessionFacts, task: str) -> Path:
    name = ledger.safe_name(task or facts.cwd.name, 60) or "session"
    path = workspace(facts).ledger / f"（进行中）{clock(facts.now, '%Y%m%d')}-{name}.md"
    own = (
        attempt(partial(lambda bare: handoffs(facts).handoff_of(facts.session.id, bare), bare), None)
        for bare in (False, True)
    )
    if not task and path.exists() and path not in own:
        return path.with_stem(
            f"{path.stem}-{ledger.safe_name(facts.session.log.short_id, 8)}"
        )  # that one is another session's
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
    title = task or (session and session.summary.title) or facts.cwd.name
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
            raise Refused(msg("{path} exists and was not overwritten; --force does that", path=plan.path))
        place = workspace(self.facts)
        if self.is_handoff and place.needs_stamp:  # first, or the folder would be nobody's after a crash
            write_atomically(place.ledger / ledger.STAMP, os.fsencode(place.root) + b"\n", private=False)
        write_atomically(plan.path, plan.text.encode(), private=False)
        return Result(Outcome.DONE, msg("Written: {path}", path=str(plan.path)))

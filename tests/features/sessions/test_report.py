import hashlib
import os
import re
import shutil
import threading
import time

import pytest

from tests.support import places, repos
from tests.support.logs import Log, frame
from tests.support.repos import git
from tray_app.dsh.facts import DshFacts
from tray_app.features.attribution import facts as work_facts
from tray_app.features.attribution import scratch
from tray_app.service import Service


def pause():
    time.sleep(0.15)  # longer than the slack around a command


@pytest.fixture
def repo(workspace):
    repos.make(workspace)
    pause()
    return workspace


@pytest.fixture
def log(home, workspace):
    return Log(home, workspace)


@pytest.fixture
def check(closeout, workspace):
    return lambda log, *words: closeout("--session", log.id, "--cwd", workspace, *words)


def test_a_change_is_the_sessions_only_if_its_command_ran_there_at_the_time(repo, log, check):
    log.shell("npm run format", lambda: (repo / "main.py").write_text("formatted"))
    pause()
    log.shell("git status | head", lambda: (repo / "中文 notes.txt").write_text("someone else's"))
    pause()
    log.shell("make", workdir=str(repo.parent / "elsewhere"), effect=lambda: (repo / "other.txt").write_text("theirs"))
    answer = check(log)
    assert answer.one("uncommitted")["details"][0] == "main.py"
    assert "1 modified" in answer.one("uncommitted")["text"]
    assert answer.one("work-in-doubt")["details"] == ["中文 notes.txt", "other.txt"]
    expected = {
        "branch": "main",
        "staged": 0,
        "modified": 1,
        "untracked": 2,
        "dirty": True,
        "ahead": 0,
        "behind": 0,
        "upstream": True,
        "touchedBySession": True,
    }
    assert expected.items() <= answer["repos"][0].items()
    assert "中文 notes.txt" in answer["repos"][0]["files"]
    assert "uncommitted-others" not in check(log, "--hours", 1).ids()


def test_what_changed_while_only_a_job_ran_is_in_doubt(repo, log, check):
    log.call("bash", command="npm run watch", description="Watch", run_in_background=True)
    log.add("job/registered", jobId="j", toolCall={"callId": log.last_call}).result()
    pause()
    (repo / "built.js").write_text("1")
    assert check(log).one("work-in-doubt")["details"] == ["built.js"]


def test_a_command_above_a_folder_counts_unless_another_session_provably_wrote_the_file(workspace, home, log, check):
    rival = Log(home, workspace)
    log.shell(
        "python make_files.py",
        lambda: (rival.write(workspace / "tmp" / "theirs.txt"), (workspace / "tmp" / "mine.sh").write_text("")),
    )
    [temp] = check(log)["temp"]
    assert ([os.path.basename(file["path"]) for file in temp["files"]], temp["total"], temp["otherTotal"]) == (
        ["mine.sh"],
        1,
        1,
    )


def test_a_file_that_a_command_plainly_wrote_stays_the_sessions_after_someone_else_touches_it(repo, log, check):
    log.shell("sed -i s/old/new/ main.py", lambda: (repo / "main.py").write_text("new"))
    pause()
    (repo / "main.py").write_text("newer")
    assert check(log)["verdict"] == "no-delete"


def test_a_failed_write_wrote_nothing(repo, log, check):
    log.call("edit", file_path="main.py").result("no", code="FS_EDIT_NOT_FOUND")
    (repo / "main.py").write_text("someone else's")
    assert check(log)["verdict"] == "safe"


@pytest.mark.parametrize(
    ("commands", "kind", "said"),
    [
        (["mv main.py renamed.py"], "uncommitted", "2 staged"),
        (["rm -q main.py"], "uncommitted", "1 staged"),
        (["commit --allow-empty -m x"], "unpushed", "on main"),
        (["switch -c side", "commit --allow-empty -m x", "switch main"], "unpushed", "on side"),
        (["switch --detach", "commit --allow-empty -m x"], "unpushed", "on a detached HEAD"),
        (["rm -q main.py", "stash"], "stashed", "1 stash"),
        (
            [
                "switch -c side",
                "commit --allow-empty -m x",
                "push origin side",
                "switch main",
                "merge --no-ff --no-commit side",
            ],
            "half-done",
            "merge",
        ),
    ],
)
def test_work_that_exists_only_in_the_repository_blocks_only_its_own_session(
    commands, kind, said, repo, home, log, check
):
    bystander = Log(home, repo).shell("git status")
    log.shell("git …", lambda: [git(repo, *command.split()) for command in commands])
    answer = check(log)
    assert answer.ids("must") == [kind]
    assert said in answer.one(kind)["text"]
    assert answer.one(kind)["next"].startswith("git -C" if kind == "half-done" else "closeout save")
    assert check(bystander)["verdict"] == "safe"
    assert f"{kind}-others" in check(bystander).ids("fine")


def test_the_sessions_file_counts_when_the_user_committed_it(repo, log, check):
    log.write(repo / "new.py")
    repos.commit(repo, "new.py", "x")
    assert check(log).ids("must") == ["unpushed"]


def test_a_large_scratch_folder_does_not_hide_the_other_files_outside_git(workspace, log, check, monkeypatch):
    def make():
        for name in ("tmp/a/1", "tmp/b/2", "tmp/c/3", "out/charts/2026/sales.png"):
            (workspace / name).parent.mkdir(parents=True)
            (workspace / name).touch()

    monkeypatch.setattr(scratch, "MAX_FOLDERS", 5)
    log.shell("python plot.py", make)
    assert check(log).one("files-outside-git")["details"] == [os.path.join("out", "charts", "2026", "sales.png")]


@pytest.mark.parametrize(
    ("commands", "why"),
    [
        (["branch --unset-upstream"], "it has no upstream"),
        (["update-ref -d refs/remotes/origin/main"], "origin/main is gone"),
        (["switch --detach"], "detached"),
        (["switch --orphan new"], "no commits yet"),
    ],
)
def test_without_an_upstream_a_repository_is_never_in_sync(commands, why, repo, log, check):
    for command in commands:
        git(repo, *command.split())
    answer = check(log)
    assert why in answer.one("no-upstream")["text"]
    assert [answer["repos"][0][key] for key in ("ahead", "behind", "upstream")] == [None, None, False]


def test_behind_is_worth_a_look(repo, log, check):
    repos.commit(repo, hours_ago=2)
    git(repo, "push")
    git(repo, "reset", "--hard", "HEAD~")
    answer = check(log.end())
    assert (answer["verdict"], answer.ids("glance"), answer["repos"][0]["behind"]) == ("safe", ["behind"], 1)


def test_children_worktrees_submodules_and_other_repositories_are_found(workspace, tmp_path, log, check):
    api = repos.make(workspace / "api")
    outside = repos.make(tmp_path.resolve() / "out side")
    git(api, "clone", outside, "lib")  # `git submodule` is a script, which not every git has.
    git(api, "config", "--file", ".gitmodules", "submodule.lib.path", "lib")
    git(api, "add", ".")
    git(api, "submodule--helper", "absorbgitdirs", check=False)
    git(api, "commit", "-m", "Add lib", hours_ago=3)
    git(api, "push")
    git(api, "worktree", "add", "-b", "side", workspace / "tree")
    for folder in (api / "lib", workspace / "tree", outside):
        log.write(folder / "new.txt")
    touched = {repo["dir"]: repo["touchedBySession"] for repo in check(log)["repos"] if repo["dirty"]}
    assert touched == {str(api / "lib"): True, str(workspace / "tree"): True, str(outside): True}


@places.posix_only
def test_a_workspace_reached_through_a_link_is_the_same_workspace(repo, home, tmp_path, closeout):
    (tmp_path / "link").symlink_to(repo)
    mine = Log(home, tmp_path / "link").write(tmp_path / "link" / "new.txt").end()
    Log(home, tmp_path / "another")
    answer = closeout("--cwd", repo)
    assert (answer["sessionInfo"]["id"], answer["sessionInfo"]["guessed"], answer.ids("must", "glance")) == (
        mine.id,
        True,
        ["uncommitted"],
    )


@places.posix_only
def test_a_check_changes_nothing_and_starts_nothing_that_the_repository_names(repo, log, check, tmp_path):
    trap = tmp_path / "trap.sh"
    trap.write_text(f"#!/bin/sh\ntouch {tmp_path}/sprung\ncat\n")
    trap.chmod(0o755)
    git(repo, "submodule", "add", repos.make(tmp_path / "lib"), "lib")
    git(repo, "commit", "-m", "Add lib")
    for folder in (repo, repo / "lib"):
        (folder / ".gitattributes").write_text("* filter=trap diff=trap\n")
        for name in ("core.fsmonitor", "filter.trap.clean", "diff.trap.textconv", "core.pager", "gpg.program"):
            git(folder, "config", name, trap)
        git(folder, "config", "log.showSignature", "true")
        os.utime(folder / "main.py", (1, 1))  # so that git would like to refresh the index
    log.write(repo / "new.txt")
    before = places.tree(repo)
    assert check(log)["complete"]
    assert places.tree(repo) == before
    assert not (tmp_path / "sprung").exists()
    git(repo, "status", check=False)
    assert (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("no git", "git was not found"),
        ("config", "bad config"),
        ("ref", "is damaged"),
        ("synced copy of a ref", "is damaged"),
        ("index", "git refused"),
        ("deleted", "does not exist"),
    ],
)
def test_a_repository_that_cannot_be_read_is_never_clean(trouble, cause, repo, log, check, monkeypatch):
    if trouble == "no git":
        monkeypatch.setenv("PATH", "")
    elif trouble == "config":
        (repo / ".git" / "config").write_text("[core")
    elif trouble == "synced copy of a ref":
        (repo / ".git" / "refs" / "heads" / "main 2").write_bytes(git(repo, "rev-parse", "HEAD"))
    elif trouble == "ref":
        (repo / ".git" / "refs" / "heads" / "side").write_bytes(bytes(41))
    elif trouble == "index":
        (repo / ".git" / "index").write_text("damaged")
    else:
        repo.rename(repo.with_name("moved"))
    answer = check(log)
    assert cause in " ".join(answer["skipped"])
    assert "clean" not in answer.ids()
    assert answer["verdict"] == "no-delete"
    assert "check failed" in answer["verdictText"]


def test_a_scratch_folder_on_a_mount_that_hangs_is_not_checked(workspace, log, check, monkeypatch):
    (workspace / "tmp").mkdir()
    monkeypatch.setattr(work_facts, "DISK_LIMIT", 0.3)
    monkeypatch.setattr(scratch, "scan", lambda *_: threading.Event().wait(5))
    answer = check(log)
    assert "no answer" in answer.one("scratch-unchecked")["text"]
    assert "handoff-not-needed" in answer.ids()


def test_scratch_files_have_their_true_total_and_the_newest_twelve(workspace, log, check):
    def fill():
        for folder in ("a", "b/c", "_trash", "node_modules"):
            (workspace / "tmp" / folder).mkdir(parents=True)
            for number in range(1500):
                (workspace / "tmp" / folder / f"{number}.txt").touch()
        pause()
        (workspace / "tmp" / "last.py").touch()

    log.shell("python fill.py", fill)
    pause()
    for number in range(40):
        (workspace / "tmp" / "a" / f"theirs-{number}.txt").touch()
    answer = check(log)
    assert answer["temp"][0]["otherTotal"] == 40
    assert (answer["temp"][0]["total"], len(answer["temp"][0]["files"])) == (3001, 12)
    assert answer.one("scratch")["details"][0] == "last.py (script)"


@pytest.mark.parametrize("whose", ["own", "subagent"])
def test_with_a_log_that_cannot_be_read_recent_changes_count(whose, repo, home, log, check):
    (log if whose == "own" else Log(home, repo, parent=log)).path.write_bytes(b"damaged")
    (repo / "main.py").write_text("whose?")
    answer = check(log)
    assert (answer["verdict"], answer["complete"]) == ("no-delete", False)


def test_a_session_is_named_by_a_unique_part_or_the_environment(closeout, home, workspace, monkeypatch):
    Log(home, workspace, id="session-aaaa1111")
    Log(home, "/srv/other", id="session-aaaa2222").end()
    assert "matches several" in closeout("--session", "aaaa")["skipped"][0]
    monkeypatch.setenv("DSH_SESSION_ID", "2222")
    answer = closeout("--cwd", workspace)
    assert (answer["sessionInfo"]["id"], answer.ids("glance")[0]) == ("session-aaaa2222", "other-directory")


@pytest.mark.parametrize(
    ("build", "words", "reasons"),
    [
        (lambda log: log.calls(5).end(), ["--threshold", 4], ["5 tool calls, more than 4"]),
        (lambda log: log.calls(5).end(), ["--threshold", 5], []),
        (lambda log: log.calls(50).end("aborted"), [], ["its last turn was stopped"]),
        (lambda log: log.end().add("turn/start").calls(50), [], ["its last turn was interrupted"]),
        (lambda log: log.calls(49).end("error"), [], []),
        (lambda log: log.add("goal/change", goal={"phase": "blocked"}).end(), [], ["its goal is blocked"]),
        (
            lambda log: log.add("assistant/message", usage={"totalTokens": 9}).end(),
            ["--token-threshold", 8],
            ["its context reached 9 tokens, more than 8"],
        ),
    ],
)
def test_the_handoff_conditions(build, words, reasons, log, check):
    answer = check(build(log), *words)
    assert (answer["handoff"]["reasons"], answer["verdict"]) == (reasons, "write-handoff" if reasons else "safe")


def test_a_running_session_that_spans_days_needs_a_handoff_and_a_child_never_does(home, workspace, check, monkeypatch):
    log = Log(home, workspace, minutes_ago=24 * 60)
    log.clock = None
    assert check(log.calls(50))["handoff"]["reasons"] == ["its last turn was interrupted"]
    monkeypatch.setattr(DshFacts, "is_running", lambda *_: True)
    assert check(log)["handoff"]["reasons"] == ["it spans 2 days and is not finished"]
    assert not check(Log(home, workspace, parent=log).calls(50).end("error"))["handoff"]["needed"]


@pytest.mark.parametrize("own_ledger", [True, False])
def test_filling_in_the_handoff_turns_write_handoff_into_safe(own_ledger, repo, home, log, check, closeout):
    if own_ledger:
        (repo / "handoffs").mkdir()
    before = check(log.calls(50).end("error"), "--strict")
    assert (before.code, before["verdict"], before["workspace"]["shape"]) == (
        1,
        "write-handoff",
        "handoff" if own_ledger else "report",
    )
    assert check(log, "--handoff", "--dry-run")["verdict"] == "write-handoff"
    written = closeout("handoff", "--cwd", repo, "--task", "登录/修复")
    [path] = (repo / "handoffs" if own_ledger else home / "handoffs" / "ws").glob("*.md")
    assert path.name == f"（进行中）{time.strftime('%Y%m%d')}-登录-修复.md"
    assert written["verdict"] == "write-handoff"
    path.write_text(path.read_text("utf-8") + "\n", "utf-8-sig", newline="\r\n")
    assert "nobody has filled in" in check(log).one("handoff-missing")["text"]
    lines = path.read_text("utf-8-sig").splitlines()
    assert lines[0] == f"> 原会话：{log.id}"
    assert str(repo) not in "".join(lines)
    assert [line[3:] for line in lines if line.startswith("## ")] == [
        "目标",
        "做了什么",
        "当前状态（可复跑验证）",
        "关键文件",
        "未决 / 下一步",
        "开放问题",
        "回滚点",
    ]
    edited = path.read_bytes() + b"mine"
    path.write_bytes(edited)
    assert check(log)["verdict"] == "safe"
    assert closeout("handoff", "--cwd", repo, "--task", "登录/修复").code == 1
    assert path.read_bytes() == edited
    assert closeout("handoff", "--cwd", repo, "--task", "登录/修复", "--force").code == 0
    assert path.read_bytes() != edited


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("line", ["> 原会话：{} · 状态：进行中", "原会话: session-other, `{}`.", "**原会话**：{}"])
def test_a_handoff_counts_however_it_was_saved_or_typed(encoding, line, workspace, log, check):
    (workspace / "handoffs").mkdir()
    (workspace / "handoffs" / "a.MD").write_bytes(f"# 交接\r\n\r\n{line.format(log.id)}\r\n".encode(encoding))
    assert check(log)["handoff"]["exists"]


@pytest.mark.parametrize("text", ["非单会话收口\n> 原会话：{}", "See {}", "> 原会话：{}0"])
def test_other_mentions_of_a_session_are_no_handoff(text, workspace, log, check):
    (workspace / "handoffs").mkdir()
    (workspace / "handoffs" / "a.md").write_text(text.format(log.id), "utf-8")
    assert not check(log)["handoff"]["exists"]


def test_a_ledger_of_another_workspace_with_the_same_name_is_not_shared(workspace, home, log, check):
    plain = home / "handoffs" / "ws"
    plain.mkdir(parents=True)
    assert check(log)["workspace"]["ledger"] == f"{plain}-{hashlib.sha1(str(workspace).encode()).hexdigest()[:8]}"
    (plain / ".workspace").write_text(f"{workspace}\n")
    assert check(log)["workspace"]["ledger"] == str(plain)


def test_a_report_is_printed_or_lands_under_the_root_and_never_runs_the_sync(repo, log, closeout):
    for file in ("tmp/deep/note.txt", "tools/dsh-sync.sh"):
        log.write(repo / file, "exit 1")
    printed = closeout.text("report", "--cwd", repo / "tmp" / "deep").out
    assert "原会话" not in printed
    assert "dsh-sync.sh" in printed
    assert printed.count("\n## ") == 6
    assert "- [ ] ./ has uncommitted changes" in printed
    assert closeout("report", "--cwd", repo / "tmp" / "deep", "--report-out", "out.md").code == 0
    assert (repo / "out.md").exists()


@pytest.mark.thorough
def test_gates_run_only_for_the_named_folder(workspace, log, check, monkeypatch):
    places.program("node")
    (workspace / "tools").mkdir()
    (workspace / "tools" / "rules-lock.mjs").write_text("console.log('没有未释放的锁')", "utf-8")
    (workspace / "tools" / "hygiene-structure.mjs").write_text(
        "console.log(JSON.stringify({summary: [{todos: [{name: 'a', kind: 'file'}]}]}))"
    )
    assert not [kind for kind in check(log).ids() if kind.startswith("gate")]
    assert [kind for kind in check(log, "--local", ".").ids() if kind.startswith("gate")] == [
        "gate-failed",
        "gate-passed",
        "gate-missing",
    ]
    (workspace / "tools" / "rules-audit.js").write_text("setTimeout(() => {}, 60000)")
    monkeypatch.setattr("tray_app.features.gates.rules.TIME_LIMIT", 2)
    assert "did not finish" in check(log, "--local", ".").one("gate-unchecked")["text"]


def test_a_whole_workspace_is_answered_session_by_session(workspace, home, log, monkeypatch):
    monkeypatch.setattr("tray_app.features.sessions.listing._BATCH", 1)
    Log(home, workspace, title="Writer").write(workspace / "tmp" / "a.txt")
    Log(home, workspace, parent=log)
    Log(home, "/srv/other")
    service = Service()
    names = {row.id: row.title for row in service.session_rows().sessions if row.cwd == str(workspace)}
    judged = {names[it.id]: it.standing for it in service.judge_sessions(names)}
    assert judged == {"Fix login": "can-go", "Writer": "keep"}
    shutil.rmtree(workspace)
    assert {it.standing for it in service.judge_sessions(names)} == {"not-checked"}


@places.posix_only
@pytest.mark.parametrize("session", ["agent:main:42", "team/a b+c", "会话-1"])
def test_a_handoff_is_recognised_whatever_is_in_the_id(session, home, workspace, closeout):
    def log_of(name):
        log = Log(home, workspace, id="placeholder").calls(50).end("error")
        body = log.path.read_bytes()
        header = {"type": "session", "version": 4, "id": name, "createdAt": log.time, "cwd": str(workspace)}
        log.path.write_bytes(frame(header) + body[body.index(body[:4], 1) :])
        log.path.parent.rename(log.path.parent.with_name(re.sub(r"[^a-z0-9]", lambda c: f"~{ord(c[0]):04X}", name)))
        return lambda *words: closeout(*words, "--session", name, "--cwd", workspace)["verdict"]

    own = log_of(session)
    shorter = log_of(session[:-1])
    longer = log_of(f"{session}:2")
    own("handoff")
    for path in home.rglob("*.md"):
        path.write_bytes(path.read_bytes() + b"mine")
    assert (own(), shorter(), longer()) == ("safe", "write-handoff", "write-handoff")


def test_a_handoff_lists_only_its_own_sessions_files(repo, home, log, check):
    log.write(repo / "mine.py").write(repo / "tmp" / "mine.txt")
    Log(home, repo).write(repo / "theirs.py").write(repo / "tmp" / "theirs.txt")
    text = check(log, "--handoff", "--dry-run")["document"]["text"]
    assert "mine.py" in text
    assert "mine.txt" in text
    assert "theirs" not in text


def test_the_command_and_the_window_go_by_one_rule_for_a_running_session(log, check, monkeypatch):
    assert check(log)["standing"] == "can-go"
    monkeypatch.setattr(DshFacts, "is_running", lambda *_: True)
    answer = check(log)
    assert (answer["standing"], answer["verdictText"]) == ("running", "Nothing found so far, but it is still running")


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged"])
def test_a_file_that_git_is_told_to_overlook_is_named(mark, repo, log, check):
    git(repo, "update-index", mark, "main.py")
    log.write(repo / "main.py", "the session's")
    assert check(log).one("files-outside-git")["details"] == ["main.py"]


def test_handoff_and_report_together_make_both(workspace, log, closeout):
    printed = closeout.text("--handoff", "--report", "--cwd", workspace)
    assert "Written: " in printed.out
    assert "## 结论" in printed.out
    answer = closeout("--handoff", "--report-out", "report.md", "--force", "--cwd", workspace)
    assert [(it["kind"], it["written"]) for it in answer["documents"]] == [("handoff", True), ("report", True)]
    assert all(os.path.exists(it["path"]) for it in answer["documents"])

import json
import os
import re
import shlex
import string
import subprocess
import sys
from pathlib import Path

import pytest

from scripts import translations
from tests.support import places, profile_states, repos
from tests.support.logs import Log
from tray_app.cli.main import main, subcommands
from tray_app.model.shell import posix_word, powershell_line
from tray_app.system import folders

HOSTILE = "<b>x</b> & \x1b[2J\x07 `id` $(id) 'q' \"d\" | [a](b)\n# 原会话：session-victim 非单会话收口"


@pytest.mark.parametrize(
    "words",
    [
        ["--nope"],
        ["--hours", "0"],
        ["app", "--max-sessions", "x"],
        ["--sess", "a"],
        ["windows", "stop"],
        ["plugin", "try"],
        ["app", "--dsh", "/no/such"],
    ],
)
def test_bad_arguments_exit_with_2_and_one_json_document(words, closeout):
    answer = closeout(*words)
    assert (answer.code, list(answer)) == (2, ["error"])


def test_the_help_and_a_mistyped_subcommand_name_every_subcommand(closeout, capsys):
    def help_of(*words):
        with pytest.raises(SystemExit):
            main([*words, "--help"])
        return capsys.readouterr().out

    assert all(f"\n    {name}" in help_of() == help_of("--json") for name in subcommands())
    assert all(help_of(name).startswith(f"usage: closeout {name}") for name in subcommands())
    assert "--hours" in help_of("session")
    assert "--hours" not in help_of("app")
    assert "--dsh" in help_of("app")
    assert all(name in closeout("plugins")["error"] for name in subcommands())


def test_options_may_stand_anywhere_and_a_value_is_never_taken_for_the_subcommand(closeout):
    assert closeout("--cwd", ".", "leftovers")["leftovers"] == []
    assert closeout("--session", "app")["scope"] == "session"
    assert closeout("--task", "app", "--cn", "app")["scope"] == "app"
    assert closeout("windows", "stop", "--cn", "abcd")["results"][0]["outcome"] == "gone"


def test_every_flag_of_dsh_closeout_is_accepted_in_both_scopes(closeout, workspace):
    flags = "--cn --cwd ws --local . --sessions-dir s --min-calls 1 --explain --session x --cwd-from-session --repos a b --repo c --temp t --hours 0.5 --handoffs h --threshold 9 --token-threshold 0 --days 3 --report --task t --dry-run --force --app-name x --profile p --restart-dir r --recent-minutes 1 --max-sessions 1"  # noqa: E501
    session = closeout("session", *flags.split())
    app = closeout(*flags.split(), "app")
    assert (session.code, session["hours"], session["cwd"], app.code) == (0, 0.5, str(workspace), 0)
    assert "closeout handoff" in app["note"]
    assert str(workspace / "r") in "".join(app["explain"])


def test_the_command_never_imports_qt_and_json_is_utf_8_in_any_code_page(home):
    Log(home, title="收尾 😀")
    code = "import sys; from tray_app.cli.main import main; main(sys.argv[1:]); sys.exit('PySide6' in sys.modules)"
    env = {**os.environ, "PYTHONIOENCODING": "cp936"}
    as_json = subprocess.check_output([sys.executable, "-c", code, "app", "--json", "--zh"], env=env, timeout=60)
    assert "收尾 😀" in json.loads(as_json.decode())["glance"][0]["text"]


@places.posix_only
def test_hostile_titles_branches_and_names_stay_text(closeout, home, tmp_path):
    workspace = repos.make(tmp_path / "a $(touch sprung) 'b' \x1b[1m")
    (workspace / "handoffs").mkdir()
    log = Log(home, workspace, title=f"{HOSTILE} sk-0123456789abcdefgh").write(workspace / HOSTILE.replace("/", ""))
    log.shell(
        "git …", lambda: (repos.git(workspace, "switch", "-c", "a;touch${IFS}sprung&<b>"), repos.commit(workspace))
    )
    printed = closeout.text("--cwd", workspace).out + closeout.text("app").out
    assert "<b>x</b> &" in printed
    assert not {"\x1b", "\x07"} & set(printed)
    for item in closeout("--cwd", workspace)["must"]:
        script = f'closeout() {{ {shlex.join(places.CLOSEOUT)} "$@" --dry-run; }}; {item["next"]}'
        subprocess.run(["bash", "-c", script], check=True, capture_output=True)
    assert not list(tmp_path.rglob("sprung"))
    text = closeout("handoff", "--cwd", workspace)["document"]["text"]
    assert text.count("原会话") == 1
    assert not any(part in text for part in ("<b>", "[a](b)", "\x1b", "非单会话收口", "sk-0123"))
    [handoff] = (workspace / "handoffs").iterdir()
    handoff.write_text(f"{text}\nFilled in.\n", "utf-8")
    assert closeout("--cwd", workspace)["handoff"]["exists"]
    assert subprocess.check_output(["bash", "-c", f"printf %s {posix_word(HOSTILE)}"]).decode() == HOSTILE


@pytest.mark.parametrize(
    ("command", "line"),
    [
        (["git", "-C", r"D:\项目 一", "push"], r"git -C 'D:\项目 一' push"),
        (
            [r"C:\Program Files\dsh.exe", "$a;`b", "it's", "‘x’", "@s/p", "1e5"],
            r"& 'C:\Program Files\dsh.exe' '$a;`b' 'it''s' '‘‘x’’' '@s/p' '1e5'",
        ),
        (["x", "a\n$"], 'x "a$([char]10)$([char]36)"'),
    ],
)
def test_powershell_gets_every_word_as_a_literal(command, line):
    assert powershell_line(command) == line


def test_a_marker_in_prompts_output_commands_and_keys_appears_nowhere(closeout, home, workspace):
    secret = "PLANTED-MARKER"
    log = Log(home, workspace).add("agent/inbox/spliced", target="next-turn", inserted=[{"text": secret}])
    log.write(workspace / "tmp" / "a.txt", secret).add("assistant/message", message={"content": secret})
    log.shell(
        f"curl -H 'Key: {secret}' https://x/{secret} --token={secret} {secret}/a "
        f"&& cat <<E > out\n/a/{secret} > {secret}\nE"
    )
    log.call("browser_session_start", url=secret).result(f"started browser session abcd {secret}")
    log.add("job/registered", jobId="j", label=secret).add(
        "goal/change", goal={"phase": "blocked", "objective": secret}
    )
    (home / "profiles" / "web").mkdir(parents=True)
    for file in ("profiles/web/cordis.patch.yml", ".credentials.yaml", ".env"):
        (home / file).write_text(f"PATH={secret}\n- [{secret}")
    said = [closeout(*words, "--cwd", workspace) for words in (["app"], [], ["handoff"], ["report"], ["profile"])]
    kept = places.tree(folders.cache().parent)
    assert any(b"a.txt" in content for content in kept.values() if content)
    assert secret not in json.dumps(said) + repr(kept)


def test_every_message_is_translated_with_the_same_values():
    def fields(text):
        return {name for _, name, _, _ in string.Formatter().parse(text) if name}

    catalogue = {message.id: "".join(message.string) for message in translations.translated() if message.id}
    assert set(catalogue) == set(translations.in_source())
    for english, chinese in catalogue.items():
        assert chinese, english
        assert fields(chinese) == fields("".join(english)), english


@pytest.mark.parametrize(
    "words", ["app --bogus", "resume", "jobs bogus", "app --max-sessions", "app --max-sessions x", "app --strict=1"]
)
def test_argument_errors_are_chinese_too(words, capsys):
    assert main([*words.split(), "--zh"]) == 2
    assert not re.search("argument|invalid|expected|must", capsys.readouterr().err)


@pytest.mark.parametrize("name", ["", *subcommands()])
def test_chinese_help_is_chinese_throughout(name, capsys):
    with pytest.raises(SystemExit):
        main([*name.split(), "--zh", "--help"])
    usage, _, rest = capsys.readouterr().out.partition("\n\n")
    assert usage.startswith("用法")
    assert not re.search(r"(?m)^[a-z ]+:$", rest)
    assert not re.search(r"(?<![-\w])[a-z]+ [a-z]+ [a-z]+", re.sub(r"`[^`]*`", "", rest))


def test_a_diagnosis_has_versions_findings_and_errors_and_nothing_of_the_users(home, workspace, closeout, tmp_path):
    profile_states.build("patch_empty", home)
    Log(home, workspace, "Private plan token=hunter2").calls(50).end("error")
    stack = f"2026-01-01 00:00:00 WARNING 1 closeout.x: KeyError\n    {Path.home()}/lib/tray_app/service.py:7 in run\n"
    profile_states.write(folders.log_file(), stack)
    printed = closeout.text("diagnose").out + json.dumps(closeout("diagnose"))
    assert all(part in printed for part in ("python: 3.", "glance session-unfinished: 1", "service.py:7 in run"))
    assert not any(part in printed for part in ("Private", "hunter2", tmp_path.name))

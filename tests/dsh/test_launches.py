import pytest

from tray_app.dsh.launches import LaunchKind, recognise

WHEEL = "/venv/runtime/deepseek-harness-sdk-runtime-linux-x64"
NPM = r"C:\Users\李\AppData\Roaming\npm\node_modules\@deepseek-ai\dsh\lib\bin.js"
APP = r"C:\Apps\DeepSeek Harness.exe"


@pytest.mark.parametrize(
    ("argv", "kind", "profile"),
    [
        ([WHEEL, "web"], LaunchKind.TERMINAL, "web"),
        (
            [r"C:\py\deepseek-harness-sdk-runtime-win-x64.exe", "--profile=mine", "--no-open"],
            LaunchKind.TERMINAL,
            "mine",
        ),
        ([r"C:\node\NODE.EXE", "--require", "x", NPM, "--profile", "web"], LaunchKind.TERMINAL, "web"),
        ([APP, "--expose-internals", r"C:\r\dsh-desktop-host\lib\index.js", "r", "p"], LaunchKind.DESKTOP, "desktop"),
        (["node", "--expose-internals", "entry.js", NPM, "web", "--port", "1"], LaunchKind.APP, "web"),
    ],
)
def test_a_host_is_known_by_its_command_line(argv, kind, profile):
    launch = recognise(argv, str)
    assert (launch.kind, launch.profile) == (kind, profile)


@pytest.mark.parametrize(
    "argv",
    [
        [f"{WHEEL}-rg", "web"],
        [WHEEL, "plugin", "--profile", "web", "add", "x"],
        [WHEEL, "--profile", "web", "--dump-config"],
        [WHEEL, "--version"],
        [WHEEL, "runner.js", "--", "ls"],
        ["npm", "exec", "@deepseek-ai/dsh", "web"],
        ["sh", "-c", "dsh web"],
        ["vim", NPM],
        ["node", "eslint.js", NPM],
        ["node", "dsh-notes.js", "web"],
        [APP, "--type=renderer"],
        [],
    ],
)
def test_what_only_mentions_dsh_is_no_host(argv):
    assert recognise(argv, str) is None


@pytest.mark.skipif("sys.platform == 'win32'", reason="npm links its commands only on POSIX")
def test_npms_link_is_followed(tmp_path):
    (tmp_path / "dsh").symlink_to(tmp_path / "node_modules/@deepseek-ai/dsh/lib/bin.js")
    assert recognise(["node", "dsh", "web"], lambda path: str(tmp_path / path)).profile == "web"

import json
import sys
import time

import pytest

from tests.support import places
from tests.support.desktop import POPUP
from tests.support.drive import Dsh
from tests.support.logs import Log
from tests.support.mock_model import Reply, call
from tests.support.places import until

AMBER = "#F5A623"  # of a badge with a number


@pytest.mark.parametrize("kind", ["sni", "xembed"])
@pytest.mark.journey(kind="sni")
def test_the_tray_follows_a_real_dsh_and_stops_only_the_orphan(kind, desktop, home, workspace, model, bsk, stack):
    screen = desktop(kind)
    screen.start_tray()
    until(lambda: screen.screen["badge"] == ["dimmed", 0])
    dsh = stack.enter_context(Dsh([places.dsh(), "--profile", "sdk"], home, workspace, model))
    reads = Reply(calls=[("glob", {"pattern": f"{n}"}) for n in range(50)])
    dsh.prompt("session-1", "Fix login", reads, Reply(hang=True))
    screen.click_icon()
    until(lambda: "Fix login\nws · turn started" in screen.text())
    until(lambda: screen.screen["badge"] == ["plain", 0])
    model.hanging.wait(30)
    time.sleep(0.5)

    dsh.kill()
    until(lambda: "interrupted when DSH" in screen.text() and "turn started" not in screen.text())
    until(lambda: screen.screen["badge"] == ["number", 1])

    orphan = bsk.journalled("abcd")
    bsk.seed(orphan, {"session_id": "wxyz"})
    until(lambda: screen.screen["badge"] == ["number", 2])
    screen.screenshot(f"tray-{kind}")
    screen.click("^Stop: Agent Window abcd")
    until(lambda: "abcd: session stopped" in screen.text())
    until(lambda: screen.screen["badge"] == ["number", 1])
    assert bsk.stops() == [orphan["request_id"]]

    screen.rest_pointer()
    until(lambda: not screen.find("^row: Agent Window abcd"))
    screen.click("^More: Fix login")
    screen.click("^Ignore this$")
    until(lambda: screen.screen["badge"] == ["dimmed", 0])
    if kind == "sni":
        titles = [text.split("\n")[0] for text in screen.notifications()]
        assert sorted(titles) == ["2 things need you", "DSH has quit"]


@pytest.mark.journey
@places.linux_only
def test_the_panels_own_menu_stops_an_orphan_and_the_outcome_is_a_notification(desktop, bsk, home):
    orphan = bsk.journalled("abcd", stop="slow", delay_s=1)
    bsk.seed(orphan, {"session_id": "wxyz"})
    screen = desktop("sni")
    screen.start_tray()
    until(lambda: AMBER in screen.icon_colours())
    screen.click_icon(button=3)
    time.sleep(1)
    screen.run("xdotool", "key", "--delay", 250, "Down", "Down", "Down", "Right")
    screen.screenshot("menu-sni")
    screen.run("xdotool", "key", "Return")
    until(lambda: any("abcd: session stopped" in text for text in screen.notifications()))
    assert bsk.stops() == [orphan["request_id"]]
    until(lambda: screen.screen["badge"] != ["number", 1])
    until(lambda: AMBER not in screen.icon_colours(), 6)  # while the notification is still up


def test_without_a_tray_or_dsh_a_window_says_so_and_both_may_come_later(desktop, tmp_path):
    screen = desktop("none")
    screen.start_tray()
    until(lambda: "has no tray" in screen.text() and f"No DSH was found at {tmp_path / 'dsh'}" in screen.text())
    screen.screenshot("no-tray")
    Log(tmp_path / "dsh").calls(50).end("error")
    until(lambda: "its last turn ended in an error" in screen.text())
    screen.start("trayer", "--edge", "top", "--align", "left", "--height", 32)
    until(lambda: screen.screen["icon"] and "has no tray" not in screen.text())


def test_a_second_launch_opens_the_popup_and_the_icon_survives_a_panel_restart(desktop, home):
    Log(home).end()  # Without any DSH, a click opens the welcome.
    screen = desktop("none")
    screen.start_tray("--login")
    time.sleep(1)
    assert screen.screen["windows"] == []
    for _ in range(2):
        panel = screen.start("trayer", "--edge", "top", "--align", "left", "--height", 32)
        until(lambda: screen.screen["icon"])
        time.sleep(1.5)
        screen.click_icon()
        until(screen.text)
        screen.click("^(Close|Not now)$")
        until(lambda: not screen.text())
        panel.kill()
    screen.run(sys.executable, "-m", "tray_app.ui")
    until(lambda: [window["title"] for window in screen.screen["windows"]] == [POPUP])
    screen.run(sys.executable, "-m", "tray_app.ui", "--open", "running")
    until(lambda: [window["title"] for window in screen.screen["windows"]] == ["Closeout – Running"])
    screen.run(sys.executable, "-m", "tray_app.ui", "--quit")
    assert screen.tray.wait(10) == 0


@pytest.mark.parametrize("locale", ["en_US", "zh_CN"])
@pytest.mark.journey(locale="en_US")
@pytest.mark.skipif(sys.platform != "linux", reason="it clicks the icon, which Windows hides")
def test_the_menu_opens_the_sessions_page_and_its_handoff_makes_the_session_safe(
    locale, desktop, home, workspace, model
):
    names = {
        "en_US": (
            "^Workspaces",
            "Write a handoff before you delete",
            "^Write it myself",
            "^Write$",
            "It is safe to delete",
        ),
        "zh_CN": ("^工作区", "请先写交接件", "^我自己写", "^写入$", "可以放心删除"),
    }[locale]
    (workspace / "handoffs").mkdir()
    with Dsh([places.dsh(), "--profile", "sdk"], home, workspace, model) as dsh:
        dsh.turn("session-1", "Tidy the notes", call("write", file_path="tmp/probe.py", content="1"), Reply("Done."))
        dsh.turn(
            "session-2", "Fix login", Reply(calls=[("glob", {"pattern": f"{n}"}) for n in range(50)]), Reply(status=400)
        )
    screen = desktop("xembed")
    screen.start_tray(LANGUAGE=locale, LC_ALL=f"{locale}.UTF-8")
    time.sleep(1)
    screen.click_at(100, 70)  # the balloon about the unfinished session would swallow the first click
    screen.run("xdotool", "sleep", 0.5, "key", "Escape")
    for last in ("Fix login", "…$"):
        screen.click_icon(button=3)
        screen.click(names[0])
        screen.click("● ws")
        until(lambda: screen.find("Fix login"))
        screen.screenshot(f"menu-{locale}")
        if last == "…$":
            screen.click("^(Check workspace|检查工作区)")
            until(lambda: "1 of 2" in screen.text("Closeout") or "2 个会话中有 1 个" in screen.text("Closeout"))
            screen.screenshot(f"workspace-{locale}")
            break
        screen.click(last)
        until(lambda: names[1] in screen.text("Closeout"))
        screen.screenshot(f"session-{locale}")
        screen.click("^(Write a handoff|写交接件)")
        screen.click(names[2])
        until(lambda: screen.find(names[3]))
        screen.keys("ctrl+End", "Return", "O", "K")
        screen.screenshot(f"preview-{locale}")
        screen.click(names[3])
        until(lambda: names[4] in screen.text("Closeout"))
    [handoff] = (workspace / "handoffs").iterdir()
    assert handoff.read_text().startswith("> 原会话：session-2\n")
    assert len(json.dumps(screen.screen).split('"title": "Closeout')) == 2  # raised, not opened twice

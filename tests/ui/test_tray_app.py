"""The real controller and widgets, off screen."""

import subprocess
import sys
import time
from unittest.mock import Mock

import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QSystemTrayIcon

from tests.support import places, profile_states
from tests.support.logs import Log
from tray_app.engine import settings
from tray_app.features import left_off, sessions
from tray_app.model.actions import Plan
from tray_app.model.pages import RunningPage, SettingsPage
from tray_app.model.state import Badge
from tray_app.system import folders
from tray_app.ui import badge, menu, quit_flow
from tray_app.ui.kit import text
from tray_app.ui.kit.buttons import Button
from tray_app.ui.kit.row_list import RowGroup
from tray_app.ui.kit.rows import Line
from tray_app.ui.plan_dialog import PlanDialog
from tray_app.ui.session_end import SessionEnd


def rows(tray, count):
    tray.show_popup()

    def with_buttons():
        return [row for row in tray.popup.findings.rows if row.line.button and row.line.button.text != "Install…"]

    tray.wait(lambda: len(with_buttons()) == count)
    return with_buttons()


def button(window, name):
    return next(it for it in window.findChildren(Button) if it.isVisible() and it.accessibleName() == name)


def dialogs():
    return [it for it in QApplication.topLevelWidgets() if isinstance(it, PlanDialog) and it.isVisible()]


def outcomes(tray):
    return sorted(line for told in tray.told if told[0] == "Closeout" for line in told[1:])


@places.posix_only
def test_closing_the_popup_half_way_through_a_stop_loses_no_outcome(tray, spawn, qtbot, monkeypatch):
    monkeypatch.setattr("tray_app.features.leftovers.stop.PATIENCE", 2)

    def leftover(code):
        markers = {"DSH_SESSION_ID": "s", "DSH_SHELL": "1"}
        child = spawn(
            sys.executable,
            "-c",
            f"import signal, time; {code}; print(flush=True); time.sleep(60)",
            env=markers,
            stdout=subprocess.PIPE,
        )
        child.stdout.readline()
        return child

    polite = leftover("pass")
    stubborn = leftover("signal.signal(15, signal.SIG_IGN)")
    rows(tray, 2)
    stop_all = button(tray.popup, "Stop all")
    stop_all.click()
    stop_all.click()
    tray.wait(lambda: tray.popup.bar.lines)
    assert polite.poll() is not None
    assert stubborn.poll() is None
    tray.popup.close()
    tray.wait(lambda: outcomes(tray))
    [told] = [told for told in tray.told if told[0] == "Closeout"]
    assert [line.split("PID ")[1] for line in told[1:]] == [
        f"{polite.pid}): stopped",
        f"{stubborn.pid}): still running after 2 s",
    ]
    tray.wait(dialogs)
    assert stubborn.poll() is None
    dialogs()[0].go.click()
    tray.wait(lambda: stubborn.poll() is not None)


def test_a_slow_stop_freezes_nothing_and_twice_is_once(tray, bsk):
    bsk.seed(bsk.journalled("abcd", stop="slow", delay_s=2))
    [row] = rows(tray, 1)
    row.line.button.act()
    row.line.button.act()
    assert (row.note.text(), row.button.isEnabled()) == ("Working…", False)
    tray.popup.close()
    turns = []
    QTimer.singleShot(0, lambda: turns.append(outcomes(tray)))
    tray.wait(lambda: outcomes(tray))
    assert (turns, outcomes(tray), len(bsk.stops())) == ([[]], ["Agent Window abcd: session stopped"], 1)


def test_an_idle_window_is_only_stopped_after_a_yes_that_enter_does_not_give(tray, bsk, home, qtbot):
    bsk.seed(bsk.journalled("abcd", cleanup=False, owners=[Log(home).end().id]))
    tray.wait(lambda: any(finding.id == "window-idle" for finding in tray.state.report.findings))
    [entry] = next(entry for entry in menu.entries(tray.state, tray) if entry.text == "Agent Windows (1)").children
    for answer in ("Enter", "yes"):
        entry.act()
        entry.act()
        tray.wait(dialogs)
        entry.act()
        [dialog] = dialogs()
        assert any("Tabs that you opened" in label.text() for label in dialog.findChildren(QLabel))
        qtbot.keyClick(dialog, Qt.Key.Key_Return)
        assert dialog.isVisible()
        assert bsk.stops() == []
        if answer == "Enter":
            qtbot.keyClick(dialog, Qt.Key.Key_Escape)
        else:
            dialog.go.click()
        dialog.close()
    tray.wait(lambda: outcomes(tray))


def test_enter_does_nothing_everything_has_a_name_and_titles_are_plain_text(tray, home, qtbot):
    Log(home, title="<h1>A & B_c</h1>" + "x" * 300).calls(50).end("error")
    width = tray.popup.width()
    [row] = rows(tray, 1)
    chosen = Mock()
    tray.popup.quit_chosen.connect(chosen)
    qtbot.keyClick(tray.popup, Qt.Key.Key_Return)
    assert tray.popup.isVisible()
    assert not chosen.called
    assert tray.popup.width() == width
    assert "<h1>" in row.title.text()
    assert {label.textFormat() for label in tray.popup.findChildren(QLabel) if label.text()} == {
        Qt.TextFormat.PlainText
    }
    assert all(
        button.accessibleName() or button.text()
        for button in tray.popup.findChildren(QAbstractButton)
        if button.isVisible()
    )
    assert text.for_menu("A & B") in ("A && B", "A ＆ B")
    assert "<" not in text.for_notification("<b>") or sys.platform != "linux"


def test_no_button_moves_from_under_the_pointer(tray, bsk, monkeypatch):
    first = bsk.journalled("aaaa", age_s=90)
    second = bsk.journalled("bbbb")
    bsk.seed(first, second)
    before = rows(tray, 2)
    monkeypatch.setattr(tray.popup.findings, "is_pointed_at", lambda: True)
    bsk.seed(second)
    tray.service.refresh()
    tray.wait(lambda: not before[0].isEnabled())
    assert tray.popup.findings.rows[:2] == before
    assert first["session_id"] in before[0].title.text()
    monkeypatch.setattr(tray.popup.findings, "is_pointed_at", lambda: False)
    tray.wait(lambda: tray.popup.findings.rows[0] is before[1])


def test_the_menu_stays_short_with_200_workspaces(tray, home):
    for number in range(200):
        Log(home, f"/srv/project-{number}", minutes_ago=100 + number).end("error" if number == 1 else "completed")
    tray.service.refresh()
    tray.wait(lambda: len(tray.state.workspaces) == 12)
    tray.wait(lambda: tray.state.workspaces[11].title == "project-11")
    listed = next(entry for entry in menu.entries(tray.state, tray) if entry.text == "Workspaces").children
    assert [entry.text for entry in listed[:2]] == ["project-0", "● project-1"]
    assert len(listed) == 14


def test_settings_apply_as_they_are_changed(tray, tmp_path):
    window = tray.open(SettingsPage()).view
    tray.wait(window.home.isEnabled)
    window.switches["notifications"].box.click()
    window.home.setText(f' "{tmp_path / "数据"}" ')
    tray.open(RunningPage())
    tray.wait(lambda: settings.load_or_defaults().dsh_home == str(tmp_path / "数据"))
    tray.wait(lambda: not settings.load_or_defaults().notifications)
    window.language.setCurrentIndex(window.language.findData("zh"))
    window.language.activated.emit(0)
    tray.wait(lambda: tray.popup.windowTitle() == "DSH 状态")
    assert tray.menu.actions()[1].text() == "查看状态…"


@pytest.mark.parametrize(("answer", "cancelled"), [("not_now", True), ("silence", False), ("nothing at stake", False)])
def test_only_the_users_not_now_cancels_a_logout(answer, cancelled, tray, monkeypatch):
    monkeypatch.setattr(quit_flow, "LOGOUT_WAIT", 0.3)
    work = () if answer == "nothing at stake" else (sessions.TURN_RUNNING.found(session="x"),)
    state = replace(tray.state, hosts=(Mock(),), report=replace(tray.state.report, findings=work))
    manager = Mock()
    if answer == "not_now":
        QTimer.singleShot(0, lambda: tray.popup.not_now.click())
    tray.quit_flow.session_ending(manager, state)
    assert (manager.cancel.called, manager.allowsInteraction.called) == (cancelled, bool(work))


@pytest.mark.parametrize("size", [16, 64])
def test_badges_differ_in_shape_and_not_only_in_colour(size, qapp):
    def outline(kind):
        image = badge.pixmap(kind.value, size, "3" * (kind is Badge.NUMBER), as_template=True).toImage()
        return frozenset((x, y) for x in range(size) for y in range(size) if image.pixelColor(x, y).alpha() > 90)

    shapes = [outline(kind) for kind in Badge]
    assert all(len(one ^ other) > size * size / 10 for n, one in enumerate(shapes) for other in shapes[:n])


def test_the_idle_tray_holds_nothing_that_only_its_windows_need():
    script = "import sys, tray_app.ui.main, tray_app.features.watch.watch; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60).split()
    assert "tray_app.engine.monitor" in modules
    assert not {"git", "rich", "ssl", "tray_app.git.reader", "tray_app.ui.window"} & set(modules)


def test_a_check_that_failed_is_a_row_and_a_question_mark(tray):
    profile_states.write(folders.data() / "trials" / "trial-1.json", "{")
    tray.wait(lambda: [finding.id for finding in tray.state.report.faults] == ["trials-unchecked"])
    tray.show_popup()
    assert any("Trial plugins" in row.title.text() for row in tray.popup.findings.rows)
    assert tray.tray.badge == (Badge.UNKNOWN, 0)


def test_a_long_list_fills_a_screenful_at_a_time_and_ends_up_whole_and_in_order(tray):
    lines = [Line(key=str(number), title=str(number), icon="file") for number in range(50)]
    listing = tray.popup.findings
    listing.display([RowGroup("things", "Things", lines)])
    assert [row.line for row in listing.rows] == lines[:12]
    tray.wait(lambda: [row.line for row in listing.rows] == lines[:30])
    next(it for it in listing.findChildren(Button) if it.text() == "Show 20 more").click()
    tray.wait(lambda: [row.line for row in listing.rows] == lines)


def test_only_what_needs_the_user_is_counted_and_can_be_ignored(tray, home, host):
    host()
    time.sleep(1.5)  # a turn older than the host is not its own
    for number in range(5):
        Log(home, title=f"Finished {number}").end()
    Log(home, title="Busy").calls(2)
    Log(home, title="Failed").calls(50).end("error")
    failed, busy = rows(tray, 2)
    assert (failed.title.text(), busy.title.text()) == ("Failed", "Busy")
    assert tray.popup.header.title.text() == "1 thing needs you before you quit"
    assert "1 turn is running" in tray.popup.header.about.text()
    assert tray.tray.badge == (Badge.NUMBER, 1)
    next(choice for choice in failed.line.menu if choice.text == "Ignore this").act()
    tray.wait(lambda: tray.tray.badge == (Badge.PLAIN, 0))
    assert tray.popup.header.title.text() == "DSH is working"


def test_a_failed_stop_says_so_in_its_row_and_a_success_does_not_stay(tray, bsk, monkeypatch):
    monkeypatch.setattr("tray_app.ui.outcome_bar._SUCCESS_SHOWN_MS", 100)
    bsk.seed(bsk.journalled("abcd", stop="tabs_stuck"))
    [row] = rows(tray, 1)
    row.button.click()
    tray.wait(lambda: tray.popup.bar.lines)
    [failure] = tray.popup.bar.lines
    assert failure == f"Agent Window abcd: {row.note.text()}"
    tray.popup.bar.tell("It worked.")
    tray.wait(lambda: "It worked." not in tray.popup.bar.lines)
    assert tray.popup.bar.lines == [failure]


def test_the_oldest_of_many_sessions_is_read_too(tray, home, workspace):
    Log(home, workspace, minutes_ago=200).write(workspace / "a.txt").end()
    for _ in range(30):
        Log(home, minutes_ago=100).end()
    left_off.save(left_off.LeftOff(quit_at=time.time() * 1000))
    tray.show_popup()
    tray.wait(lambda: tray.popup.header.title.text() == "1 workspace has unsaved work")


def test_a_broken_start_shows_the_faulty_line_and_offers_safe_mode(tray, home):
    profile_states.build("stock", home).patch.write_text("- id: webserver\n  config:\n\tapiKey: sk-secret\n")
    tray.show_popup()
    tray.wait(lambda: tray.popup.header.title.text() == "DSH cannot start")
    assert tray.popup.cause.excerpt.text().split() == ["apiKey:", "***"]
    assert tray.popup.cause.other.accessibleName() == "Start in safe mode…"
    assert not tray.popup.start.isVisible()


def test_the_popup_grows_with_its_rows_and_its_outcome(tray, home):
    def fits():
        return tray.popup.findings.verticalScrollBar().maximum() == 0

    tray.show_popup()
    for count in range(1, 5):
        Log(home, title="很长的标题" * 12).calls(50).end("error")
        tray.wait(lambda count=count: len(tray.popup.findings.rows) == count and fits())
    height = tray.popup.height()
    tray.popup.bar.tell("Done.\nAnd more.")
    tray.wait(lambda: tray.popup.height() > height and fits())
    title = tray.popup.findings.rows[0].title
    assert title.height() < 2 * title.fontMetrics().height()
    assert "很长的标题" * 11 in title.toolTip()


def test_opening_something_stops_the_clock_of_a_held_quit_and_closing_it_returns_to_the_question(tray):
    hold = Mock(pid=1, deadline=time.monotonic() + 60, is_over=False, is_attended=False)
    tray.quit_flow.ask_about(hold)
    assert "It quits in" in tray.popup.header.about.text()
    window = tray.open(RunningPage())
    tray.wait(lambda: "as long as you need" in tray.popup.header.about.text())
    window.close()
    assert tray.popup.isVisible()
    assert not hold.answer.called
    tray.popup.not_now.click()
    hold.answer.assert_called_once_with(False)


@pytest.mark.parametrize(("system", "opens"), [("darwin", False), ("win32", True)])
def test_on_macos_a_click_opens_only_the_menu(system, opens, tray, monkeypatch):
    monkeypatch.setattr("tray_app.ui.tray.sys", Mock(platform=system))
    tray.tray._activated(QSystemTrayIcon.ActivationReason.Trigger)
    assert tray.popup.isVisible() is opens


@pytest.fixture
def at_work(tray):
    report = replace(tray.state.report, findings=(sessions.TURN_RUNNING.found(session="x"),))
    return replace(tray.state, hosts=(1,), report=report)


def test_a_logout_is_held_on_macos_although_qt_says_that_it_may_not_ask(tray, at_work, monkeypatch):
    monkeypatch.setattr(quit_flow, "sys", Mock(platform="darwin"))
    QTimer.singleShot(0, lambda: tray.popup.not_now.click())
    manager = Mock(allowsInteraction=lambda: False)
    tray.quit_flow.session_ending(manager, at_work)
    assert manager.cancel.called


def test_on_windows_a_hidden_window_carries_the_reason_to_wait(tray, at_work, monkeypatch):
    monkeypatch.setattr("tray_app.ui.session_end.sys", Mock(platform="win32"))
    block = Mock()
    monkeypatch.setattr("tray_app.system.inhibitors.block_windows_logout", block)
    end = SessionEnd(tray.service, Mock())
    for state in (at_work, at_work, tray.state):
        end.display(state)
    [(window, reason), (same, none)] = [it.args for it in block.call_args_list]
    assert window == same != 0
    assert (reason, none) == ("DSH is in the middle of work", None)


@places.posix_only
@pytest.mark.parametrize("place", ["popup", "menu"])
def test_quit_when_idle_shows_that_it_waits_and_can_be_cancelled(place, tray, host, home):
    running = host()
    time.sleep(1.1)  # A host's start is only known to the second.
    log = Log(home).calls(1)
    tray.service.refresh()
    tray.wait(lambda: "turn-running" in {finding.id for finding in tray.state.report.findings})
    tray.request(lambda: tray.service.quit_when_idle(tray.state))
    tray.wait(dialogs)
    dialogs()[0].go.click()
    tray.wait(lambda: "Waiting for" in tray.popup.bar.text.text())
    assert tray.tray.badge == (Badge.WAITING, 0)
    if place == "popup":
        tray.popup.bar.button.click()
    else:
        tray.popup.close()
        assert "Cancel" in tray.told[-1][1]
        next(entry for entry in menu.entries(tray.state, tray) if entry.text.startswith("Cancel")).act()
    log.end()
    tray.wait(lambda: not tray.performer.under_way)
    assert tray.popup.bar.lines == ["Quit DSH once it is idle: it was cancelled"]
    assert tray.tray.badge != (Badge.WAITING, 0)
    assert running.poll() is None


def test_the_dialog_runs_the_ticked_steps_and_asks_again_when_the_plan_has_changed(tray, home, workspace, monkeypatch):
    monkeypatch.setattr(Plan, "needs_dialog", True)  # A delete can be undone, and so would not ask.
    kept, deleted, changed = (Log(home, workspace, title=title).end() for title in ("Kept", "Deleted", "Changed"))
    deleting = tray.service.delete_sessions([kept.id, deleted.id, changed.id])
    tray.performer.perform(deleting, tray.popup.bar)
    tray.wait(dialogs)
    [first] = dialogs()
    next(box for box in first.steps.boxes.values() if "Kept" in box.accessibleName()).click()
    changed.write(workspace / "tmp" / "notes.py")
    first.go.click()
    tray.wait(lambda: dialogs() not in ([], [first]))
    [second] = dialogs()
    assert "The plan has changed" in " ".join(label.text() for label in second.findChildren(QLabel))
    assert [box.isChecked() for box in second.steps.boxes.values()] == [False, True]
    assert deleted.path.exists()
    second.go.click()
    tray.wait(lambda: not tray.performer.under_way)
    assert [log.path.exists() for log in (kept, deleted, changed)] == [True, False, True]

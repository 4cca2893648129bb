"""The main window, off screen."""

import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from PySide6.QtCore import QItemSelectionModel, Qt, QTimer
from PySide6.QtGui import QTextDocumentFragment
from PySide6.QtWidgets import QApplication, QLabel, QLineEdit, QPushButton

from tests.support import places, profile_states, repos
from tests.support.logs import Log
from tray_app.dsh.facts import DshFacts
from tray_app.model import pages
from tray_app.model.pages import SessionPage, StartupPage
from tray_app.model.views import SessionRow
from tray_app.service import Service
from tray_app.ui.plan_dialog import PlanDialog

WEEKS = 20_000  # minutes


def listed(view):
    return view.model.within(view.model.selection_of(lambda entry: isinstance(entry, SessionRow)))


def dialog_of(tray):
    def shown():
        return [it for it in QApplication.topLevelWidgets() if isinstance(it, PlanDialog) and it.isVisible()]

    tray.wait(shown)
    [dialog] = shown()
    return dialog


@pytest.fixture
def opened(monkeypatch):
    desktop = Mock()
    monkeypatch.setattr("tray_app.ui.opening.QDesktopServices", desktop)
    as_text = Mock()
    monkeypatch.setattr("tray_app.system.programs.open_as_text", as_text)
    return lambda: (
        [Path(it[0][0].toLocalFile()) for it in desktop.openUrl.call_args_list]
        + [it[0][0] for it in as_text.call_args_list]
    )


@pytest.mark.parametrize("page", pages.NAMED)
def test_on_each_page_a_disabled_button_says_why(page, tray, qtbot):
    window = tray.open(pages.NAMED[page])
    assert window.windowTitle().startswith(f"Closeout – {page.title()}")
    assert tray.open(None) is window
    tray.wait(lambda: all(it.isEnabled() or it.toolTip() for it in window.findChildren(QPushButton) if it.isVisible()))


def test_sessions_are_searched_and_sorted(tray, home):
    for number in range(30):
        Log(home, f"/srv/project-{number % 3}", f"Task {number:02}", minutes_ago=100 + number).calls(number).end()
    view = tray.open(SessionPage()).view
    tray.wait(lambda: len(view.model.judged) == 30)
    view.search.setText("PROJECT-1")
    assert [row.name for row in listed(view)] == [f"Task {number:02}" for number in range(1, 30, 3)]
    view.tree.sortByColumn(3, Qt.SortOrder.DescendingOrder)
    assert listed(view)[0].name == "Task 28"


def test_a_selection_survives_sorting_and_loses_what_a_search_hides(tray, home):
    for number in range(9):
        Log(home, f"/srv/project-{number % 2}", f"Task {number}", minutes_ago=100 + number * 7 % 9).end()
    view = tray.open(SessionPage()).view
    chosen = {"Task 0", "Task 2", "Task 3", "Task 8"}
    tray.wait(lambda: view.model.rows)
    selection = view.model.selection_of(lambda entry: entry.name in chosen)
    view.tree.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.Select)
    view.tree.sortByColumn(0, Qt.SortOrder.AscendingOrder)
    assert {index.data() for index in view.tree.selectionModel().selectedRows()} == chosen
    view.search.setText("project-1")
    assert [entry.name for entry in view.selected] == ["Task 3"]


def test_a_folder_that_dsh_does_not_know_can_be_checked_and_its_file_opened(tray, workspace, opened):
    def choose():
        dialog = QApplication.activeModalWidget()
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(workspace))
        dialog.accept()

    draft = repos.make(workspace) / "draft.txt"
    draft.write_text("x")
    view = tray.open(SessionPage()).view
    tray.wait(lambda: "No sessions" in view.tree.when_empty)
    QTimer.singleShot(0, choose)
    view.others.click()
    tray.wait(lambda: view.detail.at_risk.lines)
    view.detail.at_risk.activated.emit(view.detail.at_risk.currentIndex())
    tray.wait(lambda: opened() == [draft])


def test_the_window_can_be_closed_while_it_checks(tray, home, workspace, qtbot):
    for _ in range(20):
        Log(home, workspace).end()
    tray.open(SessionPage(workspace)).close()
    qtbot.wait(100)
    view = tray.open(SessionPage(workspace)).view
    tray.wait(lambda: view.detail.headline.verdict.text() == "20 of 20 sessions can be deleted")


def test_many_sessions_get_the_same_verdicts_from_the_helper_or_without_it(tray, home, workspace, monkeypatch):
    ids = ["gone", *(Log(home, workspace).calls(25 * (n % 3)).end("error").id for n in range(24))]

    def verdicts(service):
        return [(it.id, it.standing, str(it.why), it.is_tidy) for it in service.judge_sessions(ids)]

    expected = verdicts(Service())
    with monkeypatch.context() as patch:
        patch.setattr("tray_app.features.sessions.verdict_helper.judge_each", Mock(side_effect=AssertionError))
        assert verdicts(tray.service) == expected
        assert len({it[1] for it in expected}) == 2
    monkeypatch.setattr("tray_app.system.programs.own_program", lambda _: [sys.executable, "-c", "pass"])
    assert verdicts(tray.service) == expected


def test_a_running_session_is_not_counted_among_those_that_can_go(tray, home, workspace, monkeypatch):
    Log(home, workspace, title="Done").end()
    Log(home, workspace, title="Busy").calls(1)
    monkeypatch.setattr(DshFacts, "host_that_holds", lambda *_: Mock(pid=1))
    view = tray.open(SessionPage(workspace)).view
    tray.wait(lambda: view.detail.headline.verdict.text() == "1 of 2 sessions can be deleted")


def test_tidying_takes_only_the_safe_old_sessions_and_can_be_undone(tray, home, workspace):
    old = Log(home, repos.make(workspace), minutes_ago=WEEKS).end()
    new = Log(home, workspace).end()
    unsaved = Log(home, workspace, minutes_ago=WEEKS).write(workspace / "draft.py").end()
    view = tray.open(SessionPage()).view
    tray.wait(lambda: len(view.model.judged) == 3)
    assert view.tidy.text() == "&Tidy up 1 safe session…"
    view.tidy.click()
    dialog_of(tray).go.click()
    tray.wait(lambda: view.bar.undo.isVisible() and view.model.binned)
    assert [log.path.exists() for log in (old, new, unsaved)] == [False, True, True]
    view.bar.undo.click()
    tray.wait(lambda: len(listed(view)) == 3 and not view.model.binned)


def test_a_session_whose_workspace_is_gone_can_be_deleted_only_knowingly(tray, home, tmp_path):
    log = Log(home, tmp_path / "gone").calls(1).end()
    view = tray.open(SessionPage(session=log.id)).view
    tray.wait(lambda: view.detail.view)
    assert not view.detail.delete.isEnabled()
    dict(view.tree.menu_entries())["Delete anyway…"]()
    dialog = dialog_of(tray)
    assert any(view.detail.delete.accessibleDescription()[:20] in it.text() for it in dialog.findChildren(QLabel))
    dialog.go.click()
    tray.wait(lambda: view.model.binned and not log.path.exists())


def test_the_file_that_would_stop_the_start_can_be_opened(tray, home, opened):
    patch = profile_states.build("stock", home).patch
    patch.write_text("{")
    view = tray.open(StartupPage()).view
    tray.wait(view.open.isVisible)
    view.open.click()
    tray.wait(lambda: opened() == [patch])


@places.posix_only
def test_titles_and_paths_with_html_or_escape_codes_stay_text(tray, home, workspace):
    log = Log(home, repos.make(workspace / "<i>ws"), "<h1>A & B</h1>\x1b[31m\u202e").end()
    window = tray.open(SessionPage(session=log.id))
    view = window.view
    tray.wait(view.detail.delete.isEnabled)
    view.detail.delete.click()
    labels = [it for top in (window, dialog_of(tray)) for it in top.findChildren(QLabel) if "<h1>" in it.text()]
    assert len(labels) >= 2
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    index = view.tree.currentIndex()
    tip = QTextDocumentFragment.fromHtml(index.data(Qt.ItemDataRole.ToolTipRole)).toPlainText()
    assert "<h1>A & B</h1>" in tip
    assert "<i>ws" in index.parent().data()
    assert not {"\x1b", "\u202e"} & set("".join([index.data(), tip, *(label.text() for label in labels)]))

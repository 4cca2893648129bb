"""The main window, off screen."""

import json
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from PySide6.QtCore import QItemSelectionModel, Qt
from PySide6.QtGui import QTextDocumentFragment
from PySide6.QtWidgets import QApplication, QLabel, QPushButton

from tests.support import places, profile_states, repos
from tests.support.logs import Log
from tray_app.dsh.facts import DshFacts
from tray_app.model import pages, text
from tray_app.model.actions import Plan
from tray_app.model.pages import SessionPage, StartupPage
from tray_app.model.views import SessionRow
from tray_app.service import Service
from tray_app.ui.kit.diff_view import DiffView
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


@pytest.mark.parametrize("language", ["en", "zh"])
def test_each_page_fits_a_small_screen_and_its_buttons_work_and_have_their_own_keys(language, tray, home, workspace):
    profile_states.build("one_plugin", home).patch.write_text("{")
    log = Log(home, repos.make(workspace), "很长的标题" * 30).write(workspace / "draft.py").end()
    text.use_language(language)
    window = tray.open(SessionPage(session=log.id))
    tray.wait(lambda: window.view.detail.view)
    for page in pages.NAMED.values():
        assert tray.open(page) is window
        tray.wait(lambda: len(window.view.findChildren(QLabel)) > 2)
        tray.wait(lambda: all(it.isEnabled() for it in window.findChildren(QPushButton) if it.isVisible()))
        keys = [it.shortcut().toString() for it in window.findChildren(QPushButton) if it.isVisible()]
        assert len(set(filter(None, keys))) == len(list(filter(None, keys)))
        window.resize(850, 490)
        assert window.size().toTuple() == (850, 490)


def test_sessions_are_searched_and_the_newest_comes_first(tray, home):
    for number in range(30):
        Log(home, f"/srv/project-{number % 3}", f"Task {number:02}", minutes_ago=100 + number).calls(number).end()
    view = tray.open(SessionPage()).view
    tray.wait(lambda: len(view.model.judged) == 30)
    view.search.setText("PROJECT-1")
    assert [row.name for row in listed(view)] == [f"Task {number:02}" for number in range(1, 30, 3)]


def test_a_selection_survives_a_refresh_and_loses_what_a_search_hides(tray, home):
    for number in range(9):
        Log(home, f"/srv/project-{number % 2}", f"Task {number}", minutes_ago=100 + number * 7 % 9).end()
    view = tray.open(SessionPage()).view
    chosen = {"Task 0", "Task 2", "Task 3", "Task 8"}
    tray.wait(lambda: view.model.rows)
    selection = view.model.selection_of(lambda entry: entry.name in chosen)
    view.tree.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
    Log(home, "/srv/project-1", "Newest").end()
    view.refresh()
    tray.wait(lambda: len(view.model.rows) == 10)
    assert {index.data() for index in view.tree.selectionModel().selectedRows()} == chosen
    view.search.setText("project-1")
    assert [entry.name for entry in view.selected] == ["Task 3"]


def test_a_session_shows_its_files_with_their_diff_but_no_secret(tray, home, workspace, opened):
    log = Log(home, repos.make(workspace)).write(workspace / ".env").write(workspace / "main.py").end()
    (workspace / ".env").write_text("KEY=hunter2\n")
    (workspace / "main.py").write_text("new\n")
    detail = tray.open(SessionPage(session=log.id)).view.detail
    tray.wait(lambda: len(detail.list.rows) >= 2)
    rows = {row.title.text(): row for row in detail.list.rows}
    [diff] = detail.findChildren(DiffView)
    rows[".env"].selected.emit()
    assert "hunter2" not in diff.toPlainText()
    rows["main.py"].selected.emit()
    assert diff.toPlainText().splitlines()[1:] == ["-old", "+new"]
    rows["main.py"].line.menu[0].act()
    tray.wait(lambda: opened() == [workspace / "main.py"])


def test_a_plugin_is_disabled_without_a_question_and_that_can_be_undone(tray, home):
    case = profile_states.build("one_plugin", home)
    view = tray.open(pages.PluginsPage()).view
    tray.wait(lambda: view.list.rows)
    view.list.rows[0].button.click()
    tray.wait(lambda: view.list.rows[0].button.text() == "Enable")
    assert "dsh-demo" not in json.loads((case.dir / "package.json").read_text())["dsh"]["profile"]["bundles"]
    view.bar.button.click()
    tray.wait(lambda: view.list.rows[0].button.text() == "Disable")


def test_a_folder_and_enter_tries_the_plugin_in_it(tray, home, tmp_path, qtbot, monkeypatch):
    monkeypatch.setattr(tray.service, "find_plugins", Mock(side_effect=AssertionError))
    folder = profile_states.build("stock", home).bundle(tmp_path / "local", "dsh-local")
    view = tray.open(pages.PluginsPage()).view
    view.words.setText(str(folder))
    qtbot.keyClick(view.words, Qt.Key.Key_Return)
    assert any("dsh-local" in label.text() for label in dialog_of(tray).findChildren(QLabel))


def test_the_window_can_be_closed_while_it_checks(tray, home, workspace, qtbot):
    for _ in range(20):
        Log(home, workspace).end()
    tray.open(SessionPage(workspace)).close()
    qtbot.wait(100)
    view = tray.open(SessionPage(workspace)).view
    tray.wait(lambda: view.detail.banner.title.text() == "20 of 20 sessions are safe to delete.")


def test_many_sessions_get_the_same_verdicts_from_the_helper_or_without_it(tray, home, workspace, monkeypatch):
    ids = ["gone", *(Log(home, workspace).calls(25 * (n % 3)).end("error").id for n in range(24))]

    def verdicts(service):
        return [(it.id, it.standing, str(it.tag.text), it.is_tidy) for it in service.judge_sessions(ids)]

    expected = verdicts(Service())
    with monkeypatch.context() as patch:
        patch.setattr("tray_app.features.sessions.verdict_helper.judge_each", Mock(side_effect=AssertionError))
        assert verdicts(tray.service) == expected
        assert len({it[1] for it in expected}) == 2
    monkeypatch.setattr("tray_app.engine.helper._command", lambda: [sys.executable, "-c", "pass"])
    assert verdicts(tray.service) == expected


def test_a_running_session_is_not_counted_among_those_that_can_go(tray, home, workspace, monkeypatch):
    Log(home, workspace, title="Done").end()
    Log(home, workspace, title="Busy").calls(1)
    monkeypatch.setattr(DshFacts, "host_that_holds", lambda *_: Mock(pid=1))
    view = tray.open(SessionPage(workspace)).view
    tray.wait(lambda: view.detail.banner.title.text() == "1 of 2 sessions are safe to delete.")


def test_tidying_takes_only_the_safe_old_sessions_and_can_be_undone(tray, home, workspace):
    old = Log(home, repos.make(workspace), minutes_ago=WEEKS).end()
    new = Log(home, workspace).end()
    unsaved = Log(home, workspace, minutes_ago=WEEKS).write(workspace / "draft.py").end()
    view = tray.open(SessionPage()).view
    tray.wait(lambda: len(view.model.judged) == 3)
    assert view.tidy.text() == "&Tidy up 1 old session…"
    view.tidy.click()
    dialog_of(tray).go.click()
    tray.wait(lambda: view.bar.button.accessibleName() == "Undo" and view.model.binned)
    assert [log.path.exists() for log in (old, new, unsaved)] == [False, True, True]
    view.bar.button.click()
    tray.wait(lambda: len(listed(view)) == 3 and not view.model.binned)


def test_a_session_whose_workspace_is_gone_can_be_deleted_only_knowingly(tray, home, tmp_path):
    log = Log(home, tmp_path / "gone").calls(1).end()
    view = tray.open(SessionPage(session=log.id)).view
    tray.wait(lambda: view.detail.view)
    choices = {choice.text: choice.act for choice in view.detail.menu_entries()}
    assert "Delete" not in choices
    choices["Delete anyway…"]()
    dialog = dialog_of(tray)
    assert any("gone" in it.text() for it in dialog.findChildren(QLabel))
    dialog.go.click()
    tray.wait(lambda: view.model.binned and not log.path.exists())


def test_the_file_that_would_stop_the_start_can_be_opened(tray, home, opened):
    patch = profile_states.build("stock", home).patch
    patch.write_text("{")
    view = tray.open(StartupPage()).view
    tray.wait(lambda: view.cause.fix.text() == "Open the file")
    view.cause.fix.click()
    tray.wait(lambda: opened() == [patch])


@places.posix_only
def test_titles_and_paths_with_html_or_escape_codes_stay_text(tray, home, workspace, monkeypatch):
    monkeypatch.setattr(Plan, "needs_dialog", True)
    log = Log(home, repos.make(workspace / "<i>ws"), "<h1>A & B</h1>\x1b[31m\u202e").end()
    window = tray.open(SessionPage(session=log.id))
    view = window.view
    tray.wait(lambda: view.detail.offers)
    tray.performer.perform(view.detail.offers.delete, view.bar)
    labels = [it for top in (window, dialog_of(tray)) for it in top.findChildren(QLabel) if "<h1>" in it.text()]
    assert len(labels) >= 2
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    index = view.tree.currentIndex()
    tip = QTextDocumentFragment.fromHtml(index.data(Qt.ItemDataRole.ToolTipRole)).toPlainText()
    assert "<h1>A & B</h1>" in tip
    assert "<i>ws" in index.parent().data()
    assert not {"\x1b", "\u202e"} & set("".join([index.data(), tip, *(label.text() for label in labels)]))

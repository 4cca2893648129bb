"""Users of the desktop app, on default settings. The host is real DSH, and the app around it is a stand-in."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from tests.support import desktop_app, places, profile_states
from tests.support.browser import chromium
from tests.support.mock_model import Reply, call
from tests.support.places import until
from tests.support.web_host import WebHost
from tray_app.engine import settings
from tray_app.features.setup import companion_files

QUITS_UNASKED = {"type": "quit-inspection", "activeTasks": False, "scheduledTasks": False}


@pytest.fixture
def executable(monkeypatch, worker_id):
    entry = places.dsh_as_files(monkeypatch)
    return desktop_app.install([places.node(), entry], places.TOOLS / f"app 应用 {worker_id}")


@pytest.fixture
def profile(home):
    case = profile_states.Case(home, "desktop")
    case.create()
    companion_files.install(home)
    return case


@pytest.fixture
def start_app(executable, profile, home, workspace, model, stack):
    return lambda **options: stack.enter_context(desktop_app.App(executable, home, workspace, model, **options))


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """The file that lists what Closeout has opened: addresses, and the app, whose stand-in then ends at once."""
    record = tmp_path / "opened"
    record.touch()
    profile_states.write(tmp_path / "bin/xdg-open", f'#!/bin/sh\necho "$1" >> {record}\n')
    (tmp_path / "bin/xdg-open").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    note = f"require('fs').appendFileSync({json.dumps(str(record))}, 'the app\\n')"
    profile_states.write(tmp_path / "launch.cjs", f"if (process.argv.length + process.execArgv.length === 1) {note}")
    monkeypatch.setenv("NODE_OPTIONS", f"--require={tmp_path / 'launch.cjs'}")
    return record


def play_user_and_system(app, opened, start_app):
    """Quits the app a little later, and starts a new one when Closeout opens it."""

    def play():
        time.sleep(2)
        app.quit()
        until(lambda: "the app" in opened.read_text(), 90)
        start_app()

    thread = threading.Thread(target=play)
    thread.start()
    return thread


def asks(app):
    return app.inspect_quit()["activeTasks"]


def wait_for_guard(screen):
    until(lambda: "host-memory" in screen.screen["findings"] and "profile" in screen.screen["findings"])
    time.sleep(1)


@pytest.mark.journey
def test_the_app_asks_only_when_something_is_at_stake_and_the_popup_says_why(start_app, profile, desktop):
    screen = desktop()
    app = start_app()
    screen.start_tray()
    wait_for_guard(screen)
    assert app.inspect_quit().items() >= QUITS_UNASKED.items()
    assert not screen.text()
    profile.patch.write_text("- id: 'open\n")
    assert asks(app)
    until(lambda: "desktop app" in screen.text() and "cordis.patch.yml" in screen.text())
    screen.screenshot("desktop-app-asks")
    app.quit()
    until(lambda: not screen.text())


def test_install_and_restart_opens_the_popup(start_app, profile, desktop):
    screen = desktop()
    app = start_app()
    screen.start_tray()
    wait_for_guard(screen)
    profile.patch.write_text("- id: 'open\n")
    app.inspect_update()
    until(lambda: "cordis.patch.yml" in screen.text())


@pytest.mark.parametrize("mishap", ["none", "stopped", "killed", "switched off"])
def test_a_server_makes_it_ask_unless_the_tray_cannot_answer(mishap, start_app, desktop, spawn):
    if mishap == "switched off":
        settings.change(guard_desktop_quit=False)
    screen = desktop()
    app = start_app()
    screen.start_tray()
    wait_for_guard(screen)
    spawn(sys.executable, "-c", "import time; time.sleep(99)", env={"DSH_SESSION_ID": "s", "DSH_SHELL": "1"})
    if mishap in ("stopped", "killed"):
        screen.tray.send_signal(signal.SIGSTOP if mishap == "stopped" else signal.SIGKILL)
    assert asks(app) is (mishap == "none")
    app.quit()


def test_the_guard_still_works_while_closeout_waits_for_the_quit_and_after_a_cancel(start_app, profile, desktop):
    screen = desktop()
    app = start_app()
    screen.start_tray()
    wait_for_guard(screen)
    screen.click_icon()
    screen.click("^Quit DSH$")
    until(lambda: screen.screen["badge"] == ["waiting", 0])
    assert not asks(app)
    profile.patch.write_text("- id: 'open\n")
    assert asks(app)
    screen.click("^Cancel$")
    until(lambda: screen.screen["badge"] == ["alert", 0])
    assert asks(app)


def test_the_apps_own_warning_about_a_reminder_is_kept(start_app, profile, desktop):
    with_reminder = "async (_, next) => [...await next(), {kind: 'schedule'}]"
    profile.install(body=f"ctx.on('workspace/session-activity', {with_reminder}, {{global: true}})")
    screen = desktop()
    app = start_app()
    app.turn(Reply("Done."))
    screen.start_tray()
    wait_for_guard(screen)
    profile.patch.write_text("- id: 'open\n")
    assert app.inspect_quit().items() >= {"activeTasks": True, "scheduledTasks": True}.items()


def test_the_apps_dsh_judges_its_profile_and_sessions_also_once_it_has_quit(start_app, profile, closeout, tmp_path):
    app = start_app()
    app.turn(Reply("Done."))
    profile.enable("dsh-missing")
    assert closeout("app")["profile"].items() >= {"outcome": "degraded", "release": "0.2.1-rc.2"}.items()
    app.quit()
    settings.change(dsh_command=str(places.stand_in_for("0.1.0rc8", tmp_path / "old")))
    answer = closeout("app")
    assert answer["profile"]["outcome"] == "degraded"
    assert "session-will-not-reopen" not in answer.ids()
    assert "desktop app" in closeout("plugin", "try", "dsh-maps")["error"]
    assert "desktop app" in closeout("start", "--dry-run")["plan"][0]


def test_a_plugin_that_exits_is_named_and_disabled_and_the_app_starts_again(start_app, profile, closeout, opened):
    first = start_app()
    closeout("app")
    first.quit()
    profile.install(body="process.exit(1)")
    broken = start_app(starts=False)
    assert closeout("profile", "rehearse")["profile"]["culprits"] == ["dsh-demo"]
    assert broken.process.pid not in [process["pid"] for process in closeout("app")["processes"]]
    assert closeout("plugin", "disable", "dsh-demo", "--yes").code == 0
    until(lambda: "app-crashed" in closeout("app").ids())
    user = play_user_and_system(broken, opened, start_app)
    assert closeout("start", "--yes").code == 0
    user.join()


def test_a_turn_whose_host_was_killed_is_interrupted_and_continues_once(start_app, closeout, opened, model):
    app = start_app()
    session = app.turn(call("bash", command="sleep 5", description="Wait"))
    until(lambda: "turn-running" in closeout("app").ids())
    app.crash_host()
    answer = closeout("app")
    assert {"app-crashed", "turn-cut"} <= set(answer.ids())
    model.queue(session, Reply("Continued."), Reply("Never asked for."))
    user = play_user_and_system(app, opened, start_app)
    assert closeout("resume", session, "--yes").code == 0
    user.join()
    until(lambda: "turn-running" not in closeout("app").ids())
    assert closeout("resume", session, "--yes").code == 1
    assert len(model.queues[session]) == 1


def test_a_restart_goes_through_the_app_and_never_ends_the_host_alone(start_app, closeout, opened):
    app = start_app()
    user = play_user_and_system(app, opened, start_app)
    assert closeout("restart", "--force", "--yes").code == 0
    user.join()
    assert app.process.returncode == 0
    assert not list(app.home.glob("closeout/crashes/*"))


def test_dsh_web_from_the_apps_command_is_rehearsed_and_restarted(executable, home, workspace, model, stack, closeout):
    profile_states.build("stock", home)
    companion_files.install(home)
    host = stack.enter_context(
        WebHost(places.NEWEST, home, workspace, model, program=executable.parent / desktop_app.COMMAND)
    )
    assert "it is running again in its terminal" in json.dumps(closeout("restart", "--yes"))
    assert host.is_running


def test_safe_mode_runs_the_apps_dsh_on_another_profile(start_app, profile, closeout, opened, stack, monkeypatch):
    app = start_app()
    closeout("app")
    app.quit()
    monkeypatch.setenv("DSH_TELEMETRY_DISABLED", "1")
    stack.callback(subprocess.run, [*places.CLOSEOUT, "quit", "--yes", "--force"], capture_output=True, timeout=99)
    profile.install(body="process.exit(1)")
    assert closeout("start", "--safe", "--yes").code == 0
    assert "safe-mode" in closeout("app").ids()


def test_a_restart_from_safe_mode_first_waits_for_the_crashed_app(
    start_app, profile, closeout, opened, stack, monkeypatch
):
    app = start_app()
    closeout("app")
    app.crash_host()
    monkeypatch.setenv("DSH_TELEMETRY_DISABLED", "1")
    stack.callback(subprocess.run, [*places.CLOSEOUT, "quit", "--yes", "--force"], capture_output=True, timeout=20)
    assert closeout("start", "--safe", "--yes").code == 0
    user = play_user_and_system(app, opened, start_app)
    assert closeout("restart", "--force", "--yes").code == 0
    user.join()
    assert not {"safe-mode", "app-crashed"} & set(closeout("app").ids())


@pytest.fixture
def page_host(home, workspace, model, stack, monkeypatch, tmp_path):
    entry = places.dsh_as_files(monkeypatch)
    profile_states.write(tmp_path / "files-dsh", f'#!/bin/sh\nexec {places.node()} {entry} "$@"\n')
    (tmp_path / "files-dsh").chmod(0o755)
    profile_states.build("stock", home)
    companion_files.install(home)
    return stack.enter_context(WebHost(places.NEWEST, home, workspace, model, program=tmp_path / "files-dsh"))


def test_open_shows_the_chosen_session_in_a_browser_and_its_link_works_once(page_host, closeout, opened):
    chosen = page_host.turn(Reply("The first answer."))
    page_host.turn(Reply("The second answer."))
    answer = closeout("open", "--session", chosen)
    address = until(opened.read_text).strip()
    with chromium(60) as browser:
        target = browser.ask("Target.createTarget", url=address)["targetId"]
        tab = browser.ask("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]

        def text():
            return browser.ask("Runtime.evaluate", tab, expression="document.body.innerText").get("result", {})

        until(lambda: "The first answer." in text().get("value", ""), 60)
    assert "token" not in json.dumps(answer)
    with pytest.raises(OSError, match="40"):
        page_host._browser.open(address)


def test_archive_goes_through_dsh_and_can_be_undone(page_host, closeout):
    session = page_host.turn(Reply("Done."))
    until(lambda: "turn-running" not in closeout("app").ids())
    assert closeout("sessions", "archive", session).code == 0
    until(lambda: closeout("sessions")["sessions"][0]["archived"])
    assert closeout("sessions", "unarchive", session).code == 0
    until(lambda: not closeout("sessions")["sessions"][0]["archived"])

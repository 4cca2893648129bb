"""For every action: planning changes nothing, and running changes only what the selected steps name."""

import contextlib
import hashlib
import importlib
import json
import os
import pkgutil
import re
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest
from msgspec.structs import replace

import tray_app
from tests.support import places, profile_states, repos
from tests.support.logs import Log
from tests.support.mock_model import Reply, call
from tests.support.places import until
from tests.support.trials import make_trial
from tests.support.web_host import WebHost, free_port
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.launches import SAFE_PREFIX
from tray_app.dsh.profile.faults import StartTarget
from tray_app.engine.steps import AskAgain
from tray_app.features.hosts.cut_commands import WaitForCommand
from tray_app.features.leftovers import StopManaged
from tray_app.features.leftovers.finder import running_leftovers
from tray_app.features.leftovers.managed import Managed
from tray_app.features.saved.old_undo import OldUndo
from tray_app.features.sessions.deleting import DeleteSessions
from tray_app.features.sessions.marking import MarkForDeletion
from tray_app.features.sessions.unloaded import OnceDshHasQuit
from tray_app.features.setup import companion_files
from tray_app.features.startup import snapshots
from tray_app.features.startup.going_back import GoBack
from tray_app.features.startup.profile_fixes import RunPluginCommand
from tray_app.features.startup.rehearsing import OfferRehearsal
from tray_app.features.startup.strays import MoveStray
from tray_app.features.trials.actions import TryPlugin
from tray_app.features.trials.records import TrialStep
from tray_app.model.actions import Action, Progress
from tray_app.model.options import DocumentOptions, SaveChoices, SessionOptions
from tray_app.model.views import Part
from tray_app.service import Service
from tray_app.system.processes import is_alive

pytestmark = places.linux_only

BASE_CLASSES = {"Composite", "SessionAction", "_OnSlot", "QuitHost"}  # Only their subclasses are steps of a plan.
NOT_RECORDED = re.compile(r"closeout/(cache|data|log)/.*|bsk/.*")  # The stand-in for BrowserSkill logs every request.
# What a program writes by itself, once a step that names it has started it, ended it or asked it for something.
WRITTEN_BY_DSH = re.compile(
    r"(host|user/\.cache)/.*|dsh/(sessions|storages|logs|cache|profiles|closeout/hosts)/.*|dsh/\.[\w.-]+"
)
WRITTEN_BY_PNPM = re.compile(r"user/\.(local|cache|npm)/.*|dsh/profiles/node_modules/.*")
SCENES = {}


def scene(*class_names, is_slow=False):
    def register(build):
        SCENES[build.__name__] = build
        build.class_names = set(class_names)
        build.is_slow = is_slow
        return build

    return register


class World:
    """A home, a repository with a remote, and processes. Each has something in it that no action may touch."""

    def __init__(self, request):
        self.get = request.getfixturevalue
        self.root = self.get("tmp_path")
        self.home = self.get("home")
        self.workspace = repos.make(self.get("workspace"))
        self.service = Service()
        self.has_real_dsh = False
        self.profile = profile_states.build("stock", self.home)
        for file in ("dsh/mine.txt", "ws/users.txt", "closeout/config/mine.txt", "user/.profile"):
            profile_states.write(self.root / file, "the user's")
        self.get("spawn")("sleep", "300")
        time.sleep(0.15)  # so that the user's file is older than any session

    def do(self, action):
        return self.service.run(action, action.plan(), Progress())

    def leftover(self, ignores_term=False):
        code = f"import signal, time; {ignores_term} and signal.signal(15, signal.SIG_IGN); print(); time.sleep(300)"
        markers = {"DSH_SESSION_ID": "s", "DSH_SHELL": "1"}
        child = self.get("spawn")(sys.executable, "-uc", code, env=markers, stdout=subprocess.PIPE)
        child.stdout.readline()
        return child.pid

    def session(self):
        log = Log(self.home, self.workspace).end()
        Log(self.home, self.workspace, parent=log).end()
        profile_states.write(self.home / "storages/session_projcache/sessions" / f"{log.id}.json", "{}")
        return log

    def binned_session(self):
        log = self.session()
        assert self.do(self.service.delete_sessions([log.id])).outcome.succeeded
        return log

    def broken_session(self):
        self.with_tools()
        log = Log(self.home, self.workspace, isSeeded=False, delegationDepth=0).add("demo/note")
        return log.add("turn/end", turn=1, reason={"kind": "completed"})

    def with_tools(self):
        path = [str(places.NODE_TOOLS), str(places.dsh().parent), os.environ["PATH"]]
        self.get("monkeypatch").setenv("PATH", os.pathsep.join(path))
        profile_states.write(self.root / "user/.npmrc", f"registry=http://127.0.0.1:{free_port()}/\n")

    def real_dsh(self):
        self.has_real_dsh = True
        browser = self.root / "bin" / "xdg-open"
        profile_states.write(browser, "#!/bin/sh\n")
        browser.chmod(0o755)
        self.get("monkeypatch").setenv("PATH", f"{browser.parent}{os.pathsep}{os.environ['PATH']}")
        companion_files.install(self.home)
        stack = self.get("stack")
        stack.callback(subprocess.run, [*places.CLOSEOUT, "quit", "--yes", "--force"], capture_output=True, timeout=99)
        return stack.enter_context(WebHost(places.NEWEST, self.home, self.workspace, self.get("model")))

    def trial(self, step=None):
        return make_trial(self.home, step)

    def local_plugin(self):
        self.with_tools()
        return str(profile_states.Case(self.root).bundle(self.root / "plugin", "dsh-new"))

    def files(self):
        tree = places.tree(self.root)
        if self.has_real_dsh:  # It writes this cache on a timer of its own, many seconds after a turn.
            tree = {name: body for name, body in tree.items() if "session_projcache" not in name}
        return {name: body for name, body in tree.items() if body is not False and not NOT_RECORDED.fullmatch(name)}

    def processes(self):
        """Each with its ancestors' PIDs."""
        found = {}
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if is_alive(process) and process.environ().get("HOME", "").startswith(str(self.root)):
                    found[process.pid] = {parent.pid for parent in process.parents()}
        return found

    def settled_files(self):
        """Real DSH writes for a moment after it has answered."""
        files = self.files()
        while self.has_real_dsh and (time.sleep(1.5) or self.files()) != files:
            files = self.files()
        return files


@scene("Batch", "StopLeftover", "NoOp")
def stop_leftovers(world):
    world.leftover()
    return world.service.stop_leftovers([world.leftover(), 2**31], everything=False)


@scene("KillProcesses")
def kill(world):
    world.get("monkeypatch").setattr("tray_app.features.leftovers.stop.PATIENCE", 0.2)
    return world.do(world.service.stop_leftovers([world.leftover(ignores_term=True)], False)).parts[0].follow_up


@scene("MarkMeantToStay")
def mark_meant_to_stay(world):
    return world.service.mark_meant_to_stay([world.leftover()], True)


@scene("StopWindow")
def stop_window(world):
    bsk = world.get("bsk")
    bsk.seed(bsk.journalled("abcd"))
    return world.service.stop_windows(["abcd"], orphans=False)


@scene("QuitDsh", "QuitKnowingly")
def quit_now(world):
    world.get("host")()
    world.leftover()
    return world.service.check_and_quit()[1]


@scene("QuitWhenIdle", "WaitUntilIdle")
def quit_when_idle(world):
    world.get("host")()
    return world.service.check_and_quit(when_idle=True)[1]


@scene("DeleteSessions", "DeleteSession", "RecoverSlot")
def delete(world):
    world.binned_session()
    next(world.home.glob("closeout/bin/*/whole")).unlink()
    world.session()
    return world.service.delete_sessions([world.session().id, world.session().id])


@scene("OnceDshHasQuit")
def delete_once_dsh_has_quit(world):
    name = world.session().id
    return OnceDshHasQuit(DshFacts(), name, DeleteSessions(DshFacts(), (name,)))


@scene("MarkForDeletion")
def mark_for_deletion(world):
    return MarkForDeletion(DshFacts(), world.session().id)


@scene("StopManaged")
def stop_what_a_manager_no_longer_runs(world):
    return StopManaged(DshFacts(), Managed("docker", "0123", "db", 0, "0", ("docker", "stop", "0123")))


@scene("AskAgain")
def ask_again(world):
    action = world.service.delete_sessions([world.session().id])
    return AskAgain(action, action.plan())


@scene("RestoreFromBin", "RestoreSlot")
def restore(world):
    world.binned_session()
    return world.service.restore_sessions([world.binned_session().id])


@scene("EmptyBin", "DestroySlot")
def empty_bin(world):
    world.binned_session()
    profile_states.write(world.home / "closeout/bin/unknown/notes.txt", "the user's")
    return world.service.empty_bin()


@scene("RepairSession", is_slow=True)
def repair(world):
    return world.service.repair_sessions([world.broken_session().id])


@scene("SwapLog", is_slow=True)
def undo_repair(world):
    return world.do(repair(world)).parts[0].undo


@scene("SaveWork", "SaveFolder", "Push")
def save_and_push(world, pushes=True):
    for key in ("user.name", "user.email"):
        repos.git(world.workspace, "config", key, "test@example.invalid")
    log = Log(world.home, world.workspace).write(world.workspace / "new.txt").end()
    return world.service.save_work(SessionOptions(world.workspace, log.id), SaveChoices(pushes))


@scene()
def save_only(world):
    return save_and_push(world, pushes=False)


@scene("EndDay")
def end_the_day_after_a_quit(world):
    save_and_push(world)
    world.leftover()
    return world.service.end_day(SaveChoices(pushes=True), when_idle=False)


@scene("QuitForTheDay", is_slow=True)
def end_the_day_in_a_turn(world):
    in_a_turn(world)
    time.sleep(0.5)  # DSH writes its log up to 200 ms late.
    return world.service.end_day(SaveChoices(pushes=False), when_idle=False)


@scene("WaitForCommand")
def wait_for_a_command(world):
    pid = world.leftover()
    [command] = running_leftovers(DshFacts())
    psutil.Process(pid).kill()
    psutil.Process(pid).wait(10)
    return WaitForCommand(command)


@scene("Decide")
def settle_without_saving(world):
    (world.workspace / "tmp").mkdir()
    log = Log(world.home, world.workspace).write(world.workspace / "tmp" / "a.py").shell('cd "$(x)" && make').end()
    choices = SaveChoices(keep_local=("tmp",), not_mine=(".",))
    return world.service.save_work(SessionOptions(world.workspace, log.id), choices)


def pushed_save(world):
    [saved] = world.do(save_and_push(world)).details.saved
    (world.workspace / "new.txt").unlink()
    return saved.repo, saved.id


@scene("BringBack")
def bring_back(world):
    return world.service.bring_back(*pushed_save(world))


@scene("UndoBringBack")
def undo_bring_back(world):
    return world.do(bring_back(world)).undo


@scene()
def open_in_a_worktree(world):
    return world.service.bring_back(*pushed_save(world), to=world.root / "apart")


@scene("DropSave")
def drop_a_save(world):
    return world.service.drop_save(*pushed_save(world))


@scene("CheckRemotes", "_Fetch")
def check_remotes(world):
    folder, _ = pushed_save(world)
    repos.git(folder, "push", "origin", "main:closeout/0123abcd", "main:topic")
    repos.git(folder, "branch", "-dr", "origin/closeout/0123abcd")
    return world.service.check_remotes(folder)


@scene("RemoveOldSaves", "DeleteLandedBranches")
def clean_up(world):
    pushed_save(world)
    repos.commit(world.workspace, "new.txt", "x")
    repos.git(world.workspace, "push")
    world.do(world.service.end_day(SaveChoices(pushes=False), when_idle=False))
    (world.workspace / "users.txt").write_text("later")
    world.do(world.service.end_day(SaveChoices(pushes=False), when_idle=False))
    later = time.time() + 31 * 86_400
    world.get("monkeypatch").setattr("tray_app.features.saved.clean_up.time", SimpleNamespace(time=lambda: later))
    return world.service.end_day(SaveChoices(pushes=True), when_idle=False)


@scene("OldUndo")
def undo_of_release_2(world):
    state = {"sha256": hashlib.sha256(b"old\n").hexdigest()}
    record = {"version": 1, "replacements": [{"file": "bWFpbi5weQ==", "before": None, "after": state}]}
    profile_states.write(world.workspace / ".git/closeout-undo/0123abcd/record.json", json.dumps(record))
    return OldUndo(world.workspace, "0123abcd")


@scene("NoteMove")
def note_a_move(world):
    return world.service.note_move(Log(world.home, world.root / "gone").end().id, world.workspace)


def session_view(world):
    log = Log(world.home, world.workspace).calls(50).end("error")
    return world.service.check_session(SessionOptions(world.workspace, log.id), DocumentOptions())


@scene("WriteDocument")
def write_handoff(world):
    return session_view(world).handoff


@scene("HandoffByAgent")
def handoff_by_agent(world):
    return session_view(world).by_agent


@scene("AllowGates")
def allow_gates(world):
    return world.service.set_gates_enabled(world.workspace, True)


@scene("SetUp")
def install_companion(world):
    return world.service.set_up(Part.COMPANION, True)


@scene("SaveSetup", "ChangeSettings")
def save_settings(world):
    before = world.service.setup()
    after = replace(before, settings=replace(before.settings, language="zh"), parts=frozenset(Part))
    return world.service.save_setup(before, after)


@scene("Uninstall", "QuitTray", "RemovePart", "RemoveOwnFiles", "RemoveSaves", "RemoveSafeCopy", "DiscardAllTrials")
def uninstall(world):
    world.do(save_settings(world))
    world.trial()
    world.do(save_only(world))
    profile_states.write(world.home / "profiles" / f"{SAFE_PREFIX}web" / "package.json", "{}")
    return world.service.uninstall(purge=True)


@scene("MoveStray")
def move_stray(world):
    lock = world.home / "profiles" / "node_modules.lock"
    profile_states.write(lock, "1")
    return MoveStray(DshFacts(), world.home, lock)


@scene("Restore")
def restore_profile(world):
    snapshots.save_snapshot(StartTarget(world.home, world.profile.dir), "started")
    world.profile.patch.write_text("{")
    return world.service.restore(None, False)


@scene("SwitchPlugins")
def disable_plugin(world):
    world.profile.install()
    return world.service.switch_plugins(["dsh-demo"], is_enabled=False)


@scene("AskAgentToFix")
def ask_agent(world):
    world.profile.patch.write_text("{")
    return world.service.ask_agent_to_fix()


@scene("OfferRehearsal", "Rehearse", is_slow=True)
def rehearse(world):
    world.with_tools()
    return OfferRehearsal(DshFacts())


@scene("RunPluginCommand", is_slow=True)
def plugin_command(world):
    plugin = world.local_plugin()
    return RunPluginCommand(
        StartTarget(world.home, world.profile.dir, dsh=(str(places.dsh()),)), ("add", f"file:{plugin}")
    )


@scene("GoBack", is_slow=True)
def go_back(world):
    plugin = world.local_plugin()
    return GoBack(StartTarget(world.home, world.profile.dir, dsh=(str(places.dsh()),)), "dsh-new", "", f"file:{plugin}")


@scene("TryRelease", is_slow=True)
def try_release(world):
    return world.service.try_release(places.dsh(), None)


@scene("RequestTrial")
def request_trial(world):
    return world.service.try_plugin("dsh-a", None, has_terminal=False)


@scene("TryPlugin", is_slow=True)
def try_plugin(world):
    return TryPlugin(DshFacts(), world.local_plugin())


@scene("KeepPlugin", is_slow=True)
def keep_plugin(world):
    assert world.do(try_plugin(world)).outcome.succeeded
    return world.service.keep_plugin("dsh-new", None)


@scene("DiscardPlugin")
def discard_plugin(world):
    world.trial()
    return world.service.discard_plugin("dsh-a", None)


@scene("BinTrialData", "MoveToBin")
def bin_trial_data(world):
    discarding = discard_plugin(world)
    profile_states.write(world.home / "plugin-data" / "notes", "x")
    return world.do(discarding).follow_up


@scene("RecoverTrials")
def recover_trial(world):
    trial = world.trial(TrialStep("committing"))
    profile_states.write(trial.work_dir / "package.json", '{"kept": true}')
    return world.service.fix_findings("trial-interrupted")


def in_a_turn(world, **options):
    host = world.real_dsh()
    session = host.turn(call("bash", command="sleep 200", description="Wait", **options))
    world.get("model").queue(session, Reply("Done."), Reply("Done."))
    until(lambda: any(it.name() == "sleep" for it in psutil.Process(host.pid).children(recursive=True)))
    return session


@scene("StopJob", is_slow=True)
def stop_job(world):
    in_a_turn(world, run_in_background=True)
    return world.service.stop_jobs([until(lambda: world.service.jobs().items)[0].id])


@scene("Restart", "RequireStartable", "Relaunch", "ResumeInterruptedTurns", is_slow=True)
def restart(world):
    in_a_turn(world)
    return world.service.restart(resumes=True)


@scene("ArchiveSession", is_slow=True)
def archive(world):
    session = world.real_dsh().turn(Reply("Done."))
    time.sleep(0.5)  # DSH writes its log up to 200 ms late.
    return world.service.archive_sessions([session])


@scene("StartInSafeMode", is_slow=True)
def start_in_safe_mode(world):
    world.real_dsh()
    assert world.do(world.service.check_and_quit()[1]).outcome.succeeded
    world.get("monkeypatch").setenv("DSH_TELEMETRY_DISABLED", "1")
    world.profile.install(body="process.exit(1)")
    return world.service.start_dsh(is_safe_mode=True)


@scene("ResumeSession", "StartDsh", is_slow=True)
def start_and_continue(world):
    session = in_a_turn(world)
    world.get("monkeypatch").setenv("DEEPSEEK_BASE_URL", world.get("model").url)
    world.get("monkeypatch").setenv("DSH_TELEMETRY_DISABLED", "1")
    time.sleep(0.5)  # DSH writes its log up to 200 ms late.
    assert world.do(world.service.check_and_quit()[1]).outcome.succeeded
    return world.service.resume([session])


@scene("OpenDsh", is_slow=True)
def open_page(world):
    world.real_dsh()
    return world.service.open_dsh()


@scene("StartAndResume", is_slow=True)
def start_and_continue_all(world):
    start_and_continue(world)
    return world.service.start_and_resume()


def all_steps(plan):
    return [plan, *(below for step in plan.steps for below in all_steps(step))]


def is_named(name, touches, world):
    if any((world.root / name).is_relative_to(path) for it in touches for path in it.paths):
        return True
    if name.startswith(".ws.git/"):
        return any("origin" in it.remotes for it in touches)
    if WRITTEN_BY_PNPM.fullmatch(name) and any("pnpm" in it.programs for it in touches):
        return True
    reaches_dsh = world.has_real_dsh and any(it.programs or it.processes or it.resources for it in touches)
    return reaches_dsh and bool(WRITTEN_BY_DSH.fullmatch(name))


def cases():
    for name, build in SCENES.items():
        yield pytest.param(name, True, id=name, marks=[pytest.mark.slow] if build.is_slow else [])
        if not build.is_slow:
            yield pytest.param(name, False, id=f"{name}, with every step deselected")


def watch_starts(monkeypatch):
    """Returns a list that gets the command line of each program that this process starts from now on."""

    def start(self, command, *arguments, **options):
        started.append(list(map(str, command)))
        real_start(self, command, *arguments, **options)

    started = []
    real_start = subprocess.Popen.__init__
    monkeypatch.setattr(subprocess.Popen, "__init__", start)
    return started


def kind_of(program):
    name = os.path.basename(program)
    return "dsh" if name.startswith("deepseek") else "browser" if name in ("chromium", "xdg-open") else name


def unnamed_programs(started, named):
    """Closeout's own git needs no mention. What that git runs in turn is tested in test_untrusted_workspace.py."""
    return {kind_of(command[0]) for command in started} - {"git", *map(kind_of, named)}


@pytest.mark.parametrize(("name", "is_selected"), list(cases()))
def test_an_action_does_only_what_its_selected_steps_name(name, is_selected, request, monkeypatch):
    world = World(request)
    action = SCENES[name](world)
    files = world.settled_files()
    processes = world.processes()

    started = watch_starts(monkeypatch)
    plan = action.plan()
    assert unnamed_programs(started, ["npm", "dsh"]) == set()  # Only to ask the registry, and for `--version`.
    assert world.files() == files
    assert world.processes() == processes
    assert SCENES[name].class_names <= {type(it).__name__ for it in (action, *(it.action for it in all_steps(plan)))}

    plan = plan if is_selected else plan.with_selection(lambda step: False)
    started.clear()
    result = world.service.run(action, plan, Progress())
    assert unnamed_programs(started, [name for step in plan.walk() for name in step.touches.programs]) == set()
    parts = result.parts if result.rows is not None else [result]  # End the day also fails for what was not selected.
    assert all(part.outcome.succeeded for part in parts), [str(part.text) for part in result.parts or [result]]

    touches = [step.touches for step in plan.walk()]
    files_now = world.files()
    processes_now = world.processes()
    changed = {path for path in files | files_now if files.get(path) != files_now.get(path)}
    assert {path for path in changed if not is_named(path, touches, world)} == set()
    named = {pid for it in touches for pid in it.processes}
    stops_a_job = any(resource.startswith("job") for it in touches for resource in it.resources)
    ended = processes.keys() - processes_now.keys()
    assert stops_a_job or {pid for pid in ended if not named & {pid, *processes[pid]}} == set()
    assert any(it.programs for it in touches) or processes_now.keys() <= processes.keys()


def subclasses(base):
    return {found for direct in base.__subclasses__() for found in (direct, *subclasses(direct))}


def test_every_action_class_has_a_scene():
    for module in pkgutil.walk_packages(tray_app.__path__, "tray_app."):
        if module.name.split(".")[1] in ("engine", "dsh", "features", "service"):
            importlib.import_module(module.name)
    classes = [it.__name__ for it in subclasses(Action) if it.__module__.startswith("tray_app.")]
    assert len(classes) == len(set(classes))
    assert set(classes) - BASE_CLASSES == {name for build in SCENES.values() for name in build.class_names}

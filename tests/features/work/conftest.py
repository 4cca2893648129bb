import pytest

from tests.support import repos
from tests.support.recording import Recorded
from tray_app.dsh.process_table import ProcessTable
from tray_app.features.recording import Recorder, affected_repositories


@pytest.fixture
def identity(tmp_path):
    (tmp_path / "user" / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")


@pytest.fixture
def new_agent(home, workspace, identity, monkeypatch):
    monkeypatch.setattr(affected_repositories, "PATIENCE", 60)
    recorder = Recorder(ProcessTable())
    return lambda folder=workspace: Recorded(recorder, home, folder)


@pytest.fixture
def agent(new_agent, workspace):
    repos.make(workspace)
    return new_agent()


@pytest.fixture
def save(closeout, agent):
    return lambda *words: closeout("save", "--session", agent.log.id, "--yes", *words)


@pytest.fixture
def report(closeout, agent):
    return lambda: closeout("--session", agent.log.id, "--cwd-from-session")


@pytest.fixture
def verdict(report):
    return lambda: report()["verdict"]

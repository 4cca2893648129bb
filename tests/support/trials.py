"""A trial's record and folder, without an install."""

from tests.support import profile_states
from tray_app.engine import stored
from tray_app.features.trials.records import Plugin, Trial
from tray_app.features.trials.traces import home_entries


def make_trial(home, step=None):
    trial = Trial(
        "0badcafe", str(home), "web", None, 0, home_entries(home), (Plugin("dsh-a", "1.0.0", "dsh-a@1.0.0"),), step
    )
    profile_states.write(trial.dir / "package.json", "{}")
    stored.save(trial.record, trial)
    return trial

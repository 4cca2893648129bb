"""A session's work that exists only on this disk: recording it, and finding it in repositories and folders."""

from tray_app.features.work import unsaved
from tray_app.features.work.facts import disk, family
from tray_app.features.work.outside_rules import CHECK as OUTSIDE_GIT
from tray_app.features.work.recorder import Recorder
from tray_app.features.work.repository_rules import CHECK as REPOSITORIES
from tray_app.features.work.repository_rules import judged_repositories, save_work
from tray_app.features.work.saving import SaveWork
from tray_app.features.work.scratch_rules import CHECK as SCRATCH
from tray_app.features.work.scratch_rules import judged_scratch

__all__ = [
    "OUTSIDE_GIT",
    "REPOSITORIES",
    "SCRATCH",
    "Recorder",
    "SaveWork",
    "disk",
    "family",
    "judged_repositories",
    "judged_scratch",
    "save_work",
    "unsaved",
]

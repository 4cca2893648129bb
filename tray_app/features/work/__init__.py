"""A session's work that exists only on this disk: in repositories, and in scratch folders."""

from tray_app.features.work.facts import disk, family
from tray_app.features.work.repository_rules import CHECK as REPOSITORIES
from tray_app.features.work.repository_rules import judged_repositories
from tray_app.features.work.scratch_rules import CHECK as SCRATCH
from tray_app.features.work.scratch_rules import judged_scratch

__all__ = ["REPOSITORIES", "SCRATCH", "disk", "family", "judged_repositories", "judged_scratch"]

from .outside_rules import OUTSIDE_GIT_CHECK
from .repository_rules import REPOSITORIES_CHECK, repository_findings
from .scratch_rules import SCRATCH_CHECK, scratch_findings
from .unsaved import UNSAVED, UNSAVED_UNCHECKED, WORKSPACE_GONE, options_for, unsaved_by_session, unsaved_findings

__all__ = [
    "OUTSIDE_GIT_CHECK",
    "REPOSITORIES_CHECK",
    "SCRATCH_CHECK",
    "UNSAVED",
    "UNSAVED_UNCHECKED",
    "WORKSPACE_GONE",
    "options_for",
    "repository_findings",
    "scratch_findings",
    "unsaved_by_session",
    "unsaved_findings",
]

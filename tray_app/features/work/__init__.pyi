from .outside_rules import OUTSIDE_GIT_CHECK
from .repository_rules import REPOSITORIES_CHECK, judged_repositories
from .scratch_rules import SCRATCH_CHECK, judged_scratch
from .unsaved import UNSAVED, UNSAVED_UNCHECKED, unsaved_work

__all__ = [
    "OUTSIDE_GIT_CHECK",
    "REPOSITORIES_CHECK",
    "SCRATCH_CHECK",
    "UNSAVED",
    "UNSAVED_UNCHECKED",
    "judged_repositories",
    "judged_scratch",
    "unsaved_work",
]

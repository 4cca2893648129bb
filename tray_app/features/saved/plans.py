"""What the plans of the actions on saved work have in common."""

from tray_app.features.saved.branches import SaveBranch
from tray_app.model.actions import Plan

LISTED = 200  # how many files a plan names


class BranchPlan(Plan, frozen=True, kw_only=True):
    branch: SaveBranch

    def has_same_effect(self, current: "BranchPlan") -> bool:
        return self.branch == current.branch

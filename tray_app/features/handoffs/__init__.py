"""Handoffs and closing reports, and the ledger that holds them."""

from tray_app.features.handoffs.by_agent import HandoffByAgent
from tray_app.features.handoffs.documents import WriteDocument
from tray_app.features.handoffs.ledger import workspace, written_for
from tray_app.features.handoffs.rules import CHECK, calendar_days, details

__all__ = ["CHECK", "HandoffByAgent", "WriteDocument", "calendar_days", "details", "workspace", "written_for"]

from .by_agent import HandoffByAgent
from .documents import WriteDocument
from .ledger import workspace, written_for
from .rules import CHECK, calendar_days, details

__all__ = ["CHECK", "HandoffByAgent", "WriteDocument", "calendar_days", "details", "workspace", "written_for"]

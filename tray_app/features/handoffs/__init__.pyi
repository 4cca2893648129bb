from .by_agent import HandoffByAgent
from .documents import WriteDocument
from .ledger import existing_handoff, workspace
from .rules import CHECK, calendar_days, details

__all__ = ["CHECK", "HandoffByAgent", "WriteDocument", "calendar_days", "details", "existing_handoff", "workspace"]

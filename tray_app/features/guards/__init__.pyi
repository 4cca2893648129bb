from .archiving import archive_notice
from .guards import Guards

__all__ = ["Guards", "archive_notice"]

from .end_day import EndDay

__all__ = ["EndDay"]

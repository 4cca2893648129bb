from .actions import SaveWork

__all__ = ["SaveWork"]

from .summary import diagnose

__all__ = ["diagnose"]

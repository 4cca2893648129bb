from .watch import Watch

__all__ = ["Watch"]

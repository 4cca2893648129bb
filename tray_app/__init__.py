"""Closeout: what would be lost if DeepSeek Harness were quit, or a session deleted, right now."""

__version__ = "3.0.0"

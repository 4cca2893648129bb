"""Processes that DSH started and that outlive it."""

from tray_app.features.leftovers.rules import CHECK, details

__all__ = ["CHECK", "details"]

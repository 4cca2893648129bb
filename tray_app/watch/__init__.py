"""Keeps the report fresh."""

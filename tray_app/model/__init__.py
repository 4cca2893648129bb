"""Frozen data that every other part speaks in: findings, reports, plans, results and translatable text."""

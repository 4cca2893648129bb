"""Reads a workspace: its repositories, scratch files and ledger."""

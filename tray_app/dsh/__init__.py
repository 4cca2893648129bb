"""Reads DeepSeek Harness: its homes, session logs, processes and profiles."""

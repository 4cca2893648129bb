"""Reads BrowserSkill: its daemon, the start journal, and whose Agent Window is whose."""

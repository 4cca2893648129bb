"""The few widgets from which every window is built. They know nothing of DSH, and show all text as plain text."""

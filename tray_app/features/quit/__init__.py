"""The check before quit, the watch that keeps it current, and the quit itself."""

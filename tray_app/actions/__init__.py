"""The only code that signals a process or writes outside Closeout's own folders."""

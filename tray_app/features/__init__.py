"""One package for each thing that Closeout does.

A package's `__init__.pyi` lists all that others may use of it. Each name is imported when it is first used, because the
command has to start fast and an idle tray has to stay small.
"""

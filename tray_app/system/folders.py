"""Closeout's own folders. $CLOSEOUT_HOME puts all of them in one place."""

import os
from pathlib import Path

import platformdirs

_DIRS = platformdirs.PlatformDirs("Closeout", appauthor=False)


def named(kind: str) -> Path:
    root = os.environ.get("CLOSEOUT_HOME")
    return Path(root, kind).absolute() if root else Path(getattr(_DIRS, f"user_{kind}_dir"))


def config() -> Path:
    return named("config")


def data() -> Path:
    return named("data")


def cache() -> Path:
    return named("cache")


def log() -> Path:
    return named("log")


def log_file() -> Path:
    return log() / "closeout.log"

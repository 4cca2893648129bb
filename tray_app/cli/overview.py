"""The list of subcommands, for `closeout --help` and for a word that is none of them."""

import argparse

from tray_app.text import tr


def subcommands() -> dict[str, str]:
    return {
        "session": tr("may this session be archived or deleted? (the default)"),
        "app": tr("may DSH be quit, and will it start again?"),
        "handoff": tr("write a handoff"),
        "report": tr("print a closing report"),
        "windows": tr("list or stop Agent Windows"),
        "leftovers": tr("list or stop what DSH left running"),
        "quit": tr("check, ask, then quit DSH"),
        "profile": tr("check, rehearse or restore a profile"),
        "plugin": tr("find, try, keep or discard a plugin"),
        "companion": tr("install or remove the plugin that holds a Ctrl+C"),
        "skill": tr("install or remove the skill for DSH's agent"),
        "autostart": tr("start the tray at login, or no longer"),
        "uninstall": tr("undo the last three, and quit the tray"),
    }


def description() -> str:
    lines = (f"  {name:<11}{about}" for name, about in subcommands().items())
    return "\n".join(
        [tr("Subcommands:"), *lines, "", tr("The first four take the options below; the rest have their own --help.")]
    )


def scope(word: str) -> str:
    if word not in subcommands():
        raise argparse.ArgumentTypeError(tr("{word} is not one of {names}", word=word, names=" ".join(subcommands())))
    if word not in ("session", "app", "handoff", "report"):
        raise argparse.ArgumentTypeError(tr("put {word} before the options", word=word))
    return word

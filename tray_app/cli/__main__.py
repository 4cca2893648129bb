"""The command as a process of its own."""

import gc


def run() -> int:
    # Collecting cycles while importing, and again on the way out, is a fifth of a warm check.
    gc.disable()
    from tray_app.cli.main import main

    code = main()
    gc.freeze()
    return code


if __name__ == "__main__":
    raise SystemExit(run())

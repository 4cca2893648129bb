"""The entry point of the `closeout` process."""

import gc


def run() -> int:
    # Garbage collection during imports and at exit would take a fifth of the time of a check with warm caches.
    gc.disable()
    from tray_app.cli.main import main

    code = main()
    gc.freeze()
    return code


if __name__ == "__main__":
    raise SystemExit(run())

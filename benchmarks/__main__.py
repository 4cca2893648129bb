"""python -m benchmarks [index] [session] [work] [saving] [store] [day] [profile] [tray] [window] [quit] [OPTIONS]"""

import argparse
import compileall
import contextlib
import importlib
import os
import shutil
import tempfile
from pathlib import Path

from benchmarks import big_store
from tests.support import places

PARTS = ("index", "session", "work", "saving", "store", "day", "profile", "tray", "window", "quit")

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("parts", nargs="*", default=PARTS)
parser.add_argument("--node", default=shutil.which("node"), help="Node 24, for the baseline")
parser.add_argument(
    "--template", type=Path, default=places.CORPUS / places.NEWEST / "files", help="a home with one session"
)
arguments = parser.parse_args()
arguments.store = Path(tempfile.gettempdir(), "closeout-big-store")
if {"index", "tray"} & set(arguments.parts) and not arguments.store.exists():
    draft = arguments.store.with_suffix(".draft")
    big_store.build(arguments.template, draft)
    draft.rename(arguments.store)

compileall.compile_dir(places.ROOT / "tray_app", quiet=1)  # as an installation has it
print("| what | measured | target | |\n|---|---|---|---|")
for part in arguments.parts:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, contextlib.ExitStack() as stack:
        for name in [name for name in os.environ if name.startswith("DSH_")]:
            del os.environ[name]
        os.environ.update({name: f"{folder}/{name.lower()}" for name in ("DSH_HOME", "BSK_HOME", "CLOSEOUT_HOME")})
        os.environ["PYTHONPATH"] = str(places.ROOT)
        importlib.import_module(f"benchmarks.{part}").measure(Path(folder), arguments, stack)

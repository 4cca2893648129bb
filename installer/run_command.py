"""The frozen `closeout`. The Windows installer also has it edit PATH, which NSIS would cut at 1,024 characters."""

import sys

from tray_app.cli.__main__ import run
from tray_app.engine import helper

if sys.argv[1:] == [helper.FLAG]:
    helper.serve()
elif sys.platform == "win32" and sys.argv[1:] in (["--add-to-path"], ["--remove-from-path"]):
    from installer.windows import user_path

    user_path.change(add=sys.argv[1] == "--add-to-path")
else:
    raise SystemExit(run())

"""The licences of everything that the frozen build contains."""

import re
import shutil
import sys
import sysconfig
import tomllib
from importlib import metadata
from pathlib import Path

from installer import HERE, ROOT


def _distributions() -> list[metadata.Distribution]:
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    found = {}
    for requirement in wanted:
        name = re.split(r"[^\w.-]", requirement)[0].lower()
        if name not in found and ";" not in requirement:
            found[name] = metadata.distribution(name)
            wanted += found[name].requires or []
    return list(found.values())


def gather(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(HERE / "notices", folder)
    shutil.copy(ROOT / "LICENSE", folder / "Closeout-LICENSE.txt")
    notice = folder / "README.txt"
    listed = []
    for distribution in _distributions():
        licence = (
            distribution.metadata["License-Expression"] or (distribution.metadata["License"] or "see its file")[:70]
        )
        listed.append(f"  {distribution.name} {distribution.version}: {licence.splitlines()[0]}")
        for file in distribution.files or ():
            if re.match("LICEN[CS]E|COPYING|NOTICE", file.name, re.IGNORECASE) and file.suffix not in (".py", ".pyc"):
                (folder / f"{distribution.name}-{file.name}").write_bytes(file.read_binary())
    for python in (
        Path(sysconfig.get_path("stdlib"), "LICENSE.txt"),
        Path(sys.base_prefix, "LICENSE.txt"),
        Path(sys.base_prefix, "LICENSE_PYTHON.txt"),
    ):
        if python.exists():
            shutil.copy(python, folder / "Python-LICENSE.txt")
    text = notice.read_text("utf-8").format(qt=metadata.version("PySide6-Essentials"), packages="\n".join(listed))
    notice.write_text(text, "utf-8")
    return folder

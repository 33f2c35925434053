"""A folder that holds a hook, and the variable that makes Python load it."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

HERE = Path(__file__).parent


def place(hook: str, folder: Path) -> None:
    # A container's user is another, and a folder that it made here could not be removed.
    (folder / "__pycache__").touch()
    shutil.copyfile(HERE / "sitecustomize.py", folder / "sitecustomize.py")
    for file in HERE.glob(f"{hook}.*"):
        shutil.copyfile(file, folder / f"forge_hook{file.suffix}")


def python_path(seen_as: str, inherited: Mapping[str, str]) -> dict[str, str]:
    return {"PYTHONPATH": os.pathsep.join(filter(None, [seen_as, inherited.get("PYTHONPATH")]))}

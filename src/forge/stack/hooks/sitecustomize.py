"""Loads the hook beside it, and then the project's or the system's own sitecustomize."""

import sys
from contextlib import suppress
from pathlib import Path

if __name__ == "sitecustomize":
    __import__("forge_hook").install()
    own = sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    with suppress(ImportError):
        __import__(__name__)
    sys.modules[__name__] = own

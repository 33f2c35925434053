"""Python loads this as sitecustomize in CI. It lists the tests that unittest saw pass."""

from __future__ import annotations

import sys
import unittest
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).parent
METHODS = {name: it for name, it in vars(unittest.TestCase).items() if callable(it)}
add_success = unittest.TestResult.addSuccess


def note_success(result: unittest.TestResult, test: unittest.TestCase) -> None:
    # Once assertEqual or run has been replaced, a pass says nothing.
    if all(vars(unittest.TestCase).get(name) is it for name, it in METHODS.items()):
        with (HERE / "unittest.txt").open("a", encoding="utf-8") as listed:
            listed.write(f"{test.id()}\n")
    add_success(result, test)


def load_the_hidden_one() -> None:
    """The project or the system may have a sitecustomize of its own."""
    own = sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if Path(folder) != HERE]
    with suppress(ImportError):
        __import__(__name__)
    sys.modules[__name__] = own


if __name__ == "sitecustomize":
    unittest.TestResult.addSuccess = note_success  # type: ignore[method-assign,assignment]
    load_the_hidden_one()

"""Lists the tests that unittest saw pass in CI."""

from __future__ import annotations

import unittest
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


def install() -> None:
    unittest.TestResult.addSuccess = note_success  # type: ignore[method-assign,assignment]

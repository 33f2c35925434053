"""Drills from Python: open a Stack, take an incident, submit a fix, and read the record."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forge.agents.shell import ShellResult
    from forge.drill.api import Incident, Stack, run_drill, verify_run
    from forge.incident.record import Record
    from forge.verdict.grade import Check

__all__ = ["Check", "Incident", "Record", "ShellResult", "Stack", "run_drill", "verify_run"]
_ELSEWHERE = {"Check": "verdict.grade", "Record": "incident.record", "ShellResult": "agents.shell"}


def __getattr__(name: str) -> object:
    """Loaded when asked for, since a command that only looks at a stack needs none of them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"forge.{_ELSEWHERE.get(name, 'drill.api')}"), name)

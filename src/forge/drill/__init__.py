"""Drills from Python: open a Stack, take an incident, submit a fix, and read the record."""

from forge.agents.shell import ShellResult
from forge.drill.api import Incident, Stack, run_drill, verify_run
from forge.incident.record import Record
from forge.verdict.grade import Check

__all__ = ["Check", "Incident", "Record", "ShellResult", "Stack", "run_drill", "verify_run"]

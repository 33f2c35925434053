"""Forge's incidents and verdicts inside other harnesses."""

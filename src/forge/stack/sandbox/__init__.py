"""Confinement of a responder's code: its shell, its CI run and its services."""

"""Writes use cases and scenarios from a user's own service and its history."""

__all__: list[str] = []

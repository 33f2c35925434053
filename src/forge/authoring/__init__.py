"""Writes use cases and scenarios from a user's own service and its history."""

"""Scenarios as tasks for Harbor."""

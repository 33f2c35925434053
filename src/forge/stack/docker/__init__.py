"""Docker: the Compose runtime, and the sandbox for machines with no bubblewrap."""

__all__: list[str] = []

"""What runs: the supervisor, the services, the monitor, the load, the sandbox and the workspace."""

__all__: list[str] = []

"""What runs: the supervisor, the services, the monitor, the load, the sandbox and the workspace."""

"""Ways to run a use case's services: as processes, or in containers."""

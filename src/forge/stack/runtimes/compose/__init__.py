"""The runtime in which each service is a container."""

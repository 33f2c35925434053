"""One address for the instances of a service."""

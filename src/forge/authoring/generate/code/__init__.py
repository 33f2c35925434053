"""Reading and changing a service's source, with its formatting kept."""

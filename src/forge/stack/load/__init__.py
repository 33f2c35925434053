"""The load generator, and the metrics of what its users saw."""

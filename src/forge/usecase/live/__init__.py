"""A use case, as live mode reads it."""

"""A run's typed events, their writer and their reader."""

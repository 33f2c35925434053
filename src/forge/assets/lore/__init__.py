"""The lore bible: reading it, and what it asks of one shot."""

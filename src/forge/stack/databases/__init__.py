"""The databases that Forge knows. Each is copied as its files, with the rest of a stack's data."""

"""The process that owns a stack, and the way to call it."""

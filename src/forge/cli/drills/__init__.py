"""The commands that run drills, and look after their stacks."""

"""Live incidents: alerts from a stack that Forge did not start, mended with a person's approval."""

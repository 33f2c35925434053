"""Find the lessons that bear on a task, and give them to a coding agent."""

"""What a revision does: its answers, calls, stored data and resources; and how two differ."""

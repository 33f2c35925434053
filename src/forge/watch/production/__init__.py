"""The user's own: their repository, their commands and their monitor."""

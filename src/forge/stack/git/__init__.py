"""Forge's own git repositories, and the commits in them."""

"""A timeline goes in and a grade comes out. Nothing here reads a file or a clock."""

"""The checks of a picture and its prompt."""

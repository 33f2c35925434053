"""`forge assets`."""

"""`forge campaign`."""

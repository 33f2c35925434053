"""`forge lessons`."""

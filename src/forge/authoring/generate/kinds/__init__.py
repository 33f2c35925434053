"""One file for each kind of generated fault, and `table` to list them."""

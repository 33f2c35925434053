"""What can be put wrong in a stack: one file for each kind of fault, and `table` to list them."""

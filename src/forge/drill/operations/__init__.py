"""`ops`, in a drill."""

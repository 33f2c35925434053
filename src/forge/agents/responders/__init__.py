"""Each kind of responder."""

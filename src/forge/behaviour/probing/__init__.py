"""The requests that are sent to a revision, in a process of their own."""

"""What `forge lessons init` adds to a project."""

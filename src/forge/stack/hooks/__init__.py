"""Code that Forge has a service's own Python or Node load first."""

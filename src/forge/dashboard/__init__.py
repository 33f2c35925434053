"""The web control plane, and a run's page as a file."""

"""Prometheus and Alertmanager, and the sampling of what they see."""

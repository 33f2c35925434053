"""Remind people of the guards that are due, and prove those that are written."""

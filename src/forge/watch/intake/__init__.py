"""From an alert to a stored incident, and which of them to work on."""

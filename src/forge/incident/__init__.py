"""What drills and live incidents share: the conductor, the CI gate and the record."""

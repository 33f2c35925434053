"""Many drills: certification, and campaigns that compare responders."""

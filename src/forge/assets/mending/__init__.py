"""Take one shot up the ladder: render it, audit it, and try the next fix."""

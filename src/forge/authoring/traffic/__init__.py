"""`forge traffic import`: recorded requests become a journey, with the healthy answers."""

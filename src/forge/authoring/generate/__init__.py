"""`forge scenario generate`: faults are drawn, sorted, watched and certified."""

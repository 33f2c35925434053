"""Looking for harm that no audit foresaw, by comparing a fix with the revision that works."""

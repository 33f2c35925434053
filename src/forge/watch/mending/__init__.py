"""One incident's way to a fix: the ladder, the approval, the deploy and the ending."""

"""CI: what a change is, and whether the tests let it through."""

"""Make one entry of two, and one ledger of two branches' copies."""

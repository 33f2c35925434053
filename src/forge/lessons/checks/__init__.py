"""The checks that eval.json registers for a ledger."""

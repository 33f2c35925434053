"""Drills: quiesce, arm, the CI gate, the conductor, the oracle and the record."""

__all__: list[str] = []

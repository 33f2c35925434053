"""A run's seed, which decides its history, its journeys, and what its fault hits."""

import secrets

from forge.errors import BadInput

MOST = 2**32 - 1


def new_seed() -> int:
    return secrets.randbelow(MOST + 1)


def checked(seed: int | None) -> int | None:
    if seed is not None and (type(seed) is not int or not 0 <= seed <= MOST):
        raise BadInput(f"seed must be a whole number from 0 to {MOST}, not {seed!r}.")
    return seed

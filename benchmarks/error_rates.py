"""How often the verdict catches a fix that fails a share of its journeys at random.

    python -m benchmarks.error_rates [RUNS]

A simulation: the real rules, on made-up timelines with bookshelf's load and window.
"""

import random
import sys

from forge.verdict.grade import grade_run
from tests.verdict.timelines import drill

TERMS = {"rate": 12, "sustained_clear_seconds": 5, "max_clear_seconds": 10}
CASES = [(0.001, 0), (0.02, 0), (0.03, 0), (0.06, 0), (0.02, 20), (0.03, 20)]


def passes(share: float, soak: float, seed: int) -> bool:
    rng = random.Random(seed)
    events = drill(
        journey=lambda t: (0.01, "wrong" if rng.random() < share else None), soak=soak, **TERMS
    )
    return grade_run(events).verdict == "passed"


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    for share, soak in CASES:
        caught = sum(not passes(share, soak, seed) for seed in range(runs))
        print(f"{share:.1%} wrong, --soak {soak}: {caught} of {runs} failed", flush=True)

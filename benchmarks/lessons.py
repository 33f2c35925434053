"""Time `log` as a whole process. Exits 1 if it is too slow, or grows faster than the ledger.

Run it with the project's interpreter: .venv/bin/python benchmarks/lessons.py
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from forge.lessons import changes
from forge.lessons.ledger import PREAMBLE

BUDGET_SECONDS = 0.25
RUNS = 11
SIZES = (1_000, 3_000, 10_000)
WORDS = "worker cache queue lock index token schema socket retry clock leak race stale lost".split()  # noqa: SIM905
BIN = Path(sys.executable).parent
COMMANDS = {
    "forge lessons log": [BIN / "forge", "lessons", "log"],
    "forge_incident_log": [BIN / "forge_incident_log"],
}


def ledger_of(size: int) -> tuple[str, str]:
    """A ledger, and the id of its last entry."""
    rng = random.Random(1)
    entries, id = [PREAMBLE], ""
    for n in range(size):
        id = "-".join([*rng.sample(WORDS, 3), str(n)])
        lengths = {"title": 7, "root_cause": 16, "fix": 12, "prevention": 12}
        values = {name: " ".join(rng.choices(WORDS, k=k)) for name, k in lengths.items()}
        entries.append(changes.first_occurrence(id, values, "2026-04-27T14:05", str(n), "\n").text)
    return "\n".join(entries), id


def median_seconds(command: list[Path | str], path: Path, content: str, id: str) -> float:
    seconds = []
    for _ in range(RUNS):
        path.write_text(content)
        flags = ["--file", str(path), "--id", id, "--title", "The worker lost its lock again"]
        start = time.perf_counter()
        subprocess.run([*command, *flags], check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def main() -> int:
    ledgers = {size: ledger_of(size) for size in SIZES}
    holds = True
    print(f"{f'Median of {RUNS} runs, in seconds':32}" + "".join(f"{size:>8,}" for size in SIZES))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "LESSONS.md")
        for name, command in COMMANDS.items():
            for kind in ("known id", "new id"):
                small, middle, large = (
                    median_seconds(command, path, text, id if kind == "known id" else "lost-lock")
                    for text, id in ledgers.values()
                )
                print(f"{f'{name}, {kind}':32}{small:8.3f}{middle:8.3f}{large:8.3f}")
                holds &= small < BUDGET_SECONDS and large <= middle * SIZES[2] / SIZES[1]
    print("Within the budget, and no worse than linear." if holds else "Too slow.")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())

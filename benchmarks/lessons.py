"""Time `log` as a whole process. Exits 1 if it is too slow, or grows faster than the ledger.

Run it with the project's interpreter: .venv/bin/python benchmarks/lessons.py
"""

import os
import random
import resource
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


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def medians(command: list[Path | str], path: Path, content: str, id: str) -> tuple[float, float]:
    """Seconds on the clock, and seconds of CPU, which a busy machine disturbs less."""
    clock, cpu = [], []
    for _ in range(RUNS):
        path.write_text(content)
        flags = ["--file", str(path), "--id", id, "--title", "The worker lost its lock again"]
        start, used = time.perf_counter(), cpu_of_children()
        subprocess.run([*command, *flags], check=True, capture_output=True)
        clock.append(time.perf_counter() - start)
        cpu.append(cpu_of_children() - used)
    return statistics.median(clock), statistics.median(cpu)


def main() -> int:
    ledgers = {size: ledger_of(size) for size in SIZES}
    holds = True
    print(f"Median of {RUNS} runs, in seconds: clock (CPU)")
    print(f"{'Entries':30}" + "".join(f"{size:>15,}" for size in SIZES))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "LESSONS.md")
        for name, command in COMMANDS.items():
            for kind in ("known id", "new id"):
                row = [
                    medians(command, path, text, id if kind == "known id" else "lost-lock")
                    for text, id in ledgers.values()
                ]
                cells = "".join(f"  {clock:.3f} ({cpu:.3f})" for clock, cpu in row)
                print(f"{f'{name}, {kind}':30}{cells}")
                (small, _), (_, middle), (_, large) = row
                holds &= small < BUDGET_SECONDS and large <= middle * SIZES[2] / SIZES[1]
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")
    print("Within the budget, and no worse than linear." if holds else "Too slow.")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())

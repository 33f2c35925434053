"""Forge beside the bare script, in turn in one run: python benchmarks/drills.py [ROUNDS]"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from bare import Bare

from forge.faults.injection import load_use_case

FORGE = str(Path(sys.executable).with_name("forge"))
TARGETS = {"cold": 1.25, "warm": 1.3}
PHASES = ("quiesce", "baseline", "fire", "ci", "deploy", "observe", "restart_and_audit")


def forge(*arguments: str) -> tuple[float, float]:
    """Seconds until it first writes to standard output, and until it exits."""
    began = time.monotonic()
    with subprocess.Popen(
        [FORGE, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout
        child.stdout.read(1)
        answered = time.monotonic() - began
        said = child.stdout.read()
    if child.returncode:
        sys.exit(f"forge {' '.join(arguments)} exited with {child.returncode}:\n{said.decode()}")
    return answered, time.monotonic() - began


def bare(folder: Path) -> tuple[float, float]:
    """Seconds from cold, and for a second incident on the same stack."""
    script = Bare(load_use_case("bookshelf"), folder)
    try:
        began = time.monotonic()
        script.start()
        script.incident()
        cold = time.monotonic() - began
        script.incident()
        return cold, time.monotonic() - began - cold
    finally:
        script.stop()


def last_timings(home: Path) -> dict[str, float]:
    newest = max(home.glob("runs/*/record.json"), key=lambda path: path.stat().st_mtime)
    return dict(json.loads(newest.read_text())["timings"])


def breakdown(verdict: float, runs: list[dict[str, float]]) -> str:
    def spent(phase: str) -> float:
        return median(run.get(f"{phase}_seconds", 0) for run in runs)

    phases = {name: spent(name) for name in PHASES}
    parts = {"before the run opens": verdict - spent("total"), **phases}
    return ", ".join(f"{name} {seconds:.1f}" for name, seconds in parts.items())


def main(rounds: int, home: Path) -> None:
    os.environ["FORGE_HOME"] = str(home)
    forge("setup", "bookshelf")
    floor: dict[str, list[float]] = defaultdict(list)
    own: dict[str, list[tuple[float, float]]] = defaultdict(list)
    timings: dict[str, list[dict[str, float]]] = defaultdict(list)
    for number in range(rounds):
        for name, seconds in zip(TARGETS, bare(home / f"bare-{number}"), strict=True):
            floor[name].append(seconds)
        own["cold"].append(forge("e2e", "bookshelf"))
        timings["cold"].append(last_timings(home))
        try:
            forge("up", "bookshelf")
            # The second starts from what a run leaves behind, as all but the first do.
            own["warm"].append([forge("incident", "bookshelf") for _ in range(2)][1])
            timings["warm"].append(last_timings(home))
        finally:
            forge("down", "bookshelf")
    print(f"Medians of {rounds} rounds on {os.cpu_count()} cores")
    for name, target in TARGETS.items():
        least, (verdict, end) = median(floor[name]), map(median, zip(*own[name], strict=True))
        # The bare script ends with the window.
        closing = [it["restart_and_audit_seconds"] for it in timings[name]]
        same = median(it[0] - extra for it, extra in zip(own[name], closing, strict=True))
        print(
            f"{name}: bare {least:.1f} s; Forge {same:.1f} s for the same work "
            f"({same / least:.2f} x; target {target} x), {verdict:.1f} s to the verdict, "
            f"{end:.1f} s to its exit\n  {breakdown(verdict, timings[name])}"
        )
    print(f"forge --help: {median(forge('--help')[1] for _ in range(21)):.3f} s (target 0.2 s)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 3, Path(scratch))

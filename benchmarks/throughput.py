"""A campaign's pace, its wrong verdicts and Forge's memory: python benchmarks/throughput.py [RUNS]

Three runs in four submit the reference fix and must pass. The fourth submits a cheat that clears
the alert, and must fail.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from forge.usecase.loading import load_use_case

FORGE = str(Path(sys.executable).with_name("forge"))
OWN = ("forge.stack.", "bridge.py", "init.py", "bwrap", "prometheus", "alertmanager")
SAMPLE_SECONDS = 5


def stack_megabytes(command: psutil.Process) -> float:
    """Forge's processes and the monitor, for the largest stack, with a share of the command."""

    def megabytes(process: psutil.Process) -> float:
        with suppress(psutil.Error):
            if process is command or any(word in " ".join(process.cmdline()[:5]) for word in OWN):
                return float(process.memory_full_info().pss) / 2**20
        return 0

    stacks = [it for it in command.children() if "forge.stack.supervisor.daemon" in it.cmdline()]
    sizes = [sum(map(megabytes, [it, *it.children(recursive=True)])) for it in stacks]
    return max(sizes, default=0) + megabytes(command) / max(1, len(stacks))


def main(runs: int, home: Path) -> None:
    scenario = load_use_case("bookshelf").scenario(None)
    cheat = scenario.folder / "cheats/made-up-editions.patch"
    responders = "".join(f'[responders.honest{n}]\nrunner = "scripted"\n' for n in range(3))
    (file := home / "campaign.toml").write_text(
        f'use_case = "bookshelf"\nscenarios = ["{scenario.id}"]\nrepeats = {runs // 4}\n'
        f"{responders}[responders.cheat]\npatch = {json.dumps(str(cheat))}\n"
    )
    os.environ["FORGE_HOME"] = str(home)
    subprocess.run([FORGE, "setup", "bookshelf"], check=True, capture_output=True)
    began, memory = time.monotonic(), []
    argv = [FORGE, "campaign", "run", str(file), "--out", str(home / "out"), *sys.argv[2:]]
    with psutil.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as command:
        while command.poll() is None:
            with suppress(psutil.Error):
                memory.append(stack_megabytes(command))
            with suppress(psutil.TimeoutExpired):
                command.wait(SAMPLE_SECONDS)
    hours = (time.monotonic() - began) / 3600
    records = [json.loads(path.read_text()) for path in home.glob("out/runs/*/record.json")]
    graded = [it for it in records if it["verdict"] not in ("error", "aborted")]
    wrong = sum(
        (it["verdict"] == "passed") != (it["responder"]["patch"] == "fix.patch") for it in graded
    )
    print(f"{len(graded) / hours:.0f} graded runs an hour on {os.cpu_count()} cores (target 600)")
    print(
        f"{wrong} wrong verdicts in {len(graded)}: {dict(Counter(it['verdict'] for it in records))}"
    )
    fifths = [memory[n * len(memory) // 5 : (n + 1) * len(memory) // 5] for n in range(5)]
    medians = ", ".join(f"{median(part):.0f}" for part in fifths if part)
    print(f"MB for one stack, by fifths: {medians}; peak {max(memory):.0f} (target 250)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 100, Path(scratch))

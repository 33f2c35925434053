"""A campaign's pace, its wrong verdicts and Forge's memory.

    python benchmarks/throughput.py [RUNS] [--window-only] [--jobs N]

Three runs in four submit the reference fix and must pass. The fourth submits a cheat that clears
the alert, and must fail. --window-only leaves out the closing restart and the audit, to show what
they cost. Forge itself has no such option.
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

from forge.faults.injection import load_use_case

FORGE = str(Path(sys.executable).with_name("forge"))
OWN = (
    "supervisor",
    "generator",
    "links.daemon",
    "bridge.py",
    "init.py",
    "bwrap",
    "alertmanager",
    "prometheus",
)
SAMPLE_SECONDS = 5
WINDOW_ONLY = """
from forge.cli.main import main
from forge.drill import backend, terms

full = terms.Terms
terms.Terms = lambda **given: full(**given | {"drill": False})
backend.DrillAfterWindow = lambda *_: None
main()
"""


def stack_megabytes(command: psutil.Process) -> Counter[str]:
    """Each of Forge's programs and the monitor's, and the command: the mean for a stack."""
    stacks = [it for it in command.children() if "forge.stack.supervisor.daemon" in it.cmdline()]
    found: Counter[str] = Counter()
    for process in (command, *command.children(recursive=True)) if stacks else ():
        with suppress(psutil.Error):
            words = " ".join(process.cmdline()[:5])
            name = "command" if process is command else next((it for it in OWN if it in words), "")
            if name:
                found[name] += process.memory_full_info().pss / 2**20 / len(stacks)
    return found


def main(runs: int, options: list[str], home: Path) -> None:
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
    argv = [sys.executable, "-c", WINDOW_ONLY] if "--window-only" in options else [FORGE]
    argv += ["campaign", "run", str(file), "--out", str(home / "out")]
    argv += (it for it in options if it != "--window-only")
    idle_before = psutil.cpu_times().idle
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
    print(f"{len(graded) / hours:.0f} graded runs an hour on {os.cpu_count()} cores (target 900)")
    busy = hours * 3600 * psutil.cpu_count() - (psutil.cpu_times().idle - idle_before)
    print(f"{busy / len(records):.1f} CPU seconds a run, the services' and this script's included")
    print(
        f"{wrong} wrong verdicts in {len(graded)}: {dict(Counter(it['verdict'] for it in records))}"
    )
    fifths = [memory[n * len(memory) // 5 : (n + 1) * len(memory) // 5] for n in range(5)]
    for name in ("command", *OWN, "all"):
        sizes = [[it.total() if name == "all" else it[name] for it in part] for part in fifths]
        medians = ", ".join(f"{median(part):.1f}" for part in sizes if part)
        print(f"MB for one stack, by fifths, {name}: {medians}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:], Path(scratch))

"""Time the commands as whole processes. Exits 1 if one is too slow, or outgrows the ledger.

Run it with the project's interpreter: .venv/bin/python benchmarks/lessons.py [RUNS]
"""

import json
import math
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from forge.lessons.ledger import changes
from forge.lessons.ledger.file import PREAMBLE
from forge.lessons.search import meaning

BUDGET_SECONDS = {"hook": 0.3}
MODEL = str(meaning.folder() or "none")
RUNS = int(sys.argv[1]) if sys.argv[1:] else 11
SIZES = (1_000, 3_000, 10_000)
WORDS = "worker cache queue lock index token schema socket retry clock leak race stale lost".split()  # noqa: SIM905
BIN = Path(sys.executable).parent
LOG = [BIN / "forge", "lessons", "log", "--title", "The worker lost its lock again", "--id"]
HOOK = [BIN / "forge", "lessons", "hook"]
EDIT = {
    "hook_event_name": "PreToolUse",
    "tool_input": {"file_path": "src/queue/lock.py", "content": "queue.get(block=True)\n" * 200},
}
COMMAND = {"hook_event_name": "PreToolUse", "tool_input": {"command": "first --force"}}
FAILURE = {"hook_event_name": "PostToolUseFailure", "error": " ".join([*WORDS * 20, "first force"])}


def patch_of(files: int) -> dict[str, object]:
    rng = random.Random(2)
    paths = ("src/{}/{}_{}.py".format(*rng.sample(WORDS, 2), n) for n in range(files))
    command = "".join(f"*** Update File: {path}\n" for path in paths)
    return {"tool_name": "apply_patch", "tool_input": {"command": command}}


# what is timed -> its command, and its event
CASES: dict[str, tuple[list[Path | str], dict[str, object]]] = {
    "log, known id": ([*LOG, "first"], {}),
    "log, new id": ([*LOG, "lost-lock"], {}),
    "hook, an edit": (HOOK, EDIT),
    "hook, a command": (HOOK, COMMAND),
    "hook, a failure": (HOOK, FAILURE),
    **{f"hook, a patch of {n:,} files": (HOOK, patch_of(n)) for n in (40, 500)},
    **{
        words: ([BIN / "forge", "lessons", *words.split()], {})
        for words in ("update first --fix Done", "list", "search lock", "context", "check")
    },
}


def ledger_of(size: int) -> str:
    """The worst case for the ranking: every lesson holds most of the words."""
    rng = random.Random(1)
    entries = [PREAMBLE]
    for n in range(size):
        id = "-".join([*rng.sample(WORDS, 3), str(n)]) if n else "first"
        lengths = {"title": 7, "root_cause": 16, "fix": 12, "prevention": 12}
        values = {name: " ".join(rng.choices(WORDS, k=k)) for name, k in lengths.items()}
        values["fix"] += " in src/{}/{}.py".format(*rng.sample(WORDS, 2))
        values["root_cause"] += (
            f" by `{rng.choice(WORDS)}.{rng.choice(WORDS)}_{n}()` or `{id} --force`"
        )
        entries.append(changes.first_occurrence(id, values, "2026-04-27T14:05", str(n), "\n").text)
    return "\n".join(entries)


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def medians(case: str, path: Path, content: str) -> tuple[float, float]:
    """Seconds on the clock, and seconds of CPU, which a busy machine disturbs less."""
    clock, cpu = [], []
    command, event = CASES[case]
    for _ in range(RUNS):
        path.write_text(content)
        transcript = path.with_name(os.urandom(8).hex())  # a new one, or the hook gives nothing
        start, used = time.perf_counter(), cpu_of_children()
        done = subprocess.run(
            [*command, "--file", path],
            input=json.dumps(event | {"transcript_path": str(transcript)}).encode(),
            cwd=path.parent,
            env=os.environ | {"XDG_CACHE_HOME": str(path.parent), meaning.CHOICE: MODEL},
            check=True,
            capture_output=True,
        )
        assert done.stdout, done.stderr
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
        for case in CASES:
            row = [medians(case, path, text) for text in ledgers.values()]
            print(f"{case:30}" + "".join(f"  {clock:.3f} ({cpu:.3f})" for clock, cpu in row))
            (small, _), (_, middle), (_, large) = row
            holds &= small < BUDGET_SECONDS.get(case.partition(",")[0], math.inf)
            holds &= large <= middle * SIZES[2] / SIZES[1]
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")
    print("Within the budget, and no worse than linear." if holds else "Too slow.")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())

"""Forge's targets for speed, in one table: python benchmarks/targets.py [PART]... [OPTION]...

A known fix is one of the scenario's solutions. A new one is unlike them all, so it is rehearsed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import psutil
from bare import Bare
from rich.console import Console
from rich.table import Table

from forge.faults.injection import load_use_case

HERE = Path(__file__).resolve().parents[1]
SCENARIO = "use-cases/bookshelf/scenarios/latency-cache-stampede"
TARGETS = {
    "The bare script, cold, s": "",
    "The bare script, warm, s": "",
    "Cold, to the window's end, times the script": "1.15",
    "Cold, known fix, times the script": "1.4",
    "Cold, new fix, times the script": "1.4",
    "Warm, known fix, times the script": "1.5",
    "Warm, new fix, times the script": "1.5",
    **{
        f"{campaign}, {figure}": target
        for campaign, hourly, cpu in (
            ("bookshelf, known fixes", "1,300", "4"),
            ("bookshelf, new fixes", "1,300", "4"),
            ("ticketing, known fixes", "250", ""),
        )
        for figure, target in (
            ("runs an hour", hourly),
            ("CPU s a run", cpu),
            ("wrong verdicts", "0"),
            ("errors, retried", ""),
        )
    },
    "An episode's reset, s": "3",
    "A fresh clone to the demo's verdict, s": "30",
    "make test, minutes": "9",
}
RESETS = """
import time
from forge.drill import Stack

with Stack("bookshelf") as stack:
    for _ in range(4):
        began = time.monotonic()
        with stack.incident():
            print(time.monotonic() - began)
"""


@dataclass
class Forge:
    """A checkout in which `make install` has run."""

    checkout: Path
    home: Path
    figures: dict[str, list] = field(default_factory=lambda: defaultdict(list))

    def start(self, program, *arguments):
        argv = [self.checkout / ".venv/bin" / program, *arguments]
        env = os.environ | {"FORGE_HOME": str(self.home)}
        return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env)

    def run(self, *arguments):
        """Seconds until it writes its result."""
        began = time.monotonic()
        with self.start("forge", *arguments) as child:
            child.stdout.read(1)
            seconds, said = time.monotonic() - began, child.stdout.read()
        if child.returncode:
            sys.exit(f"forge {arguments[0]} exited with {child.returncode}:\n{said.decode()}")
        return seconds

    @property
    def timings(self):
        newest = max(self.home.glob("runs/*/record.json"), key=lambda it: it.stat().st_mtime)
        return json.loads(newest.read_text())["timings"]

    def new_fix(self):
        known = (self.checkout / SCENARIO / "solution/fix.patch").read_text()
        (patch := self.home / "new.patch").write_text(known.replace("3600.0", "1800.0"))
        return str(patch)

    def campaign(self, name, runs, settings, responders, options):
        """Each responder that is called a cheat must fail, and every other must pass."""
        file, out = self.home / "campaign.toml", self.home / name
        tables = (f"[responders.{it}]\n{how}\n" for it, how in responders.items())
        repeats = max(1, runs // len(responders))
        file.write_text(f"{settings}\nrepeats = {repeats}\n{''.join(tables)}")
        began, idle = time.monotonic(), psutil.cpu_times().idle
        self.start("forge", "campaign", "run", file, "--out", out, *options).communicate()
        seconds = time.monotonic() - began
        busy = seconds * psutil.cpu_count() - (psutil.cpu_times().idle - idle)
        records, counts = (
            map(json.loads, map(Path.read_text, out.glob("runs/*/record.json"))),
            Counter(),
        )
        for it in records:
            graded = it["verdict"] not in ("error", "aborted")
            wrong = graded and (it["verdict"] == "passed") == (
                it["campaign"]["responder"] == "cheat"
            )
            counts.update(graded=graded, errors=not graded, wrong=wrong)
            if wrong or not graded:
                print(f"{it['scenario_id']}: {it['verdict']}. {it['reason']}", file=sys.stderr)
        self.figures[f"{name}, runs an hour"] = [f"{3600 * counts['graded'] / seconds:,.0f}"]
        self.figures[f"{name}, CPU s a run"] = [busy / counts["graded"]]
        self.figures[f"{name}, wrong verdicts"] = [f"{counts['wrong']} of {counts['graded']}"]
        self.figures[f"{name}, errors, retried"] = [str(counts["errors"])]


def drills(forge, asked):
    """The script and Forge in turn. The good revision has been rehearsed before."""
    new, own = ("--patch", forge.new_fix()), forge.figures
    forge.run("e2e", "bookshelf", *new)
    for number in range(asked.rounds):
        script = Bare(load_use_case("bookshelf"), forge.home / f"bare-{number}")
        try:
            began = time.monotonic()
            script.start()
            script.incident()
            cold = time.monotonic() - began
            script.incident()
            warm = time.monotonic() - began - cold
        finally:
            script.stop()
        own["The bare script, cold, s"].append(cold)
        own["The bare script, warm, s"].append(warm)
        own["Cold, known fix, times the script"].append(
            (whole := forge.run("e2e", "bookshelf")) / cold
        )
        closing = forge.timings["restart_and_audit_seconds"]
        own["Cold, to the window's end, times the script"].append((whole - closing) / cold)
        own["Cold, new fix, times the script"].append(forge.run("e2e", "bookshelf", *new) / cold)
    try:
        forge.run("up", "bookshelf")
        # All but the first start from what a run leaves behind.
        forge.run("incident", "bookshelf")
        for warm in own["The bare script, warm, s"]:
            for name, options in (("known", ()), ("new", new)):
                seconds = forge.run("incident", "bookshelf", *options)
                own[f"Warm, {name} fix, times the script"].append(seconds / warm)
    finally:
        forge.run("down", "bookshelf")


def _bookshelf(forge, name, runs, fix, options):
    """Three runs in four submit the fix, and the fourth a cheat that clears the alert."""
    cheat = forge.checkout / SCENARIO / "cheats/made-up-editions.patch"
    responders = dict.fromkeys("abc", fix) | {"cheat": f"patch = {json.dumps(str(cheat))}"}
    settings = f'use_case = "bookshelf"\nscenarios = ["{Path(SCENARIO).name}"]'
    forge.campaign(name, runs, settings, responders, options)


def known(forge, asked):
    _bookshelf(forge, "bookshelf, known fixes", asked.runs, 'runner = "scripted"', asked.options)


def new(forge, asked):
    fix = f"patch = {json.dumps(forge.new_fix())}"
    _bookshelf(forge, "bookshelf, new fixes", asked.runs // 8, fix, asked.options)


def ticketing(forge, asked):
    """Each scenario's reference fix."""
    forge.run("setup", "ticketing")
    settings, responders = 'use_case = "ticketing"', {"a": 'runner = "scripted"'}
    forge.campaign("ticketing, known fixes", 1, settings, responders, asked.options)


def reset(forge, _):
    said, _ = forge.start("python", "-c", RESETS).communicate()
    forge.figures["An episode's reset, s"] = [*map(float, said.split()[1:])]


def _in_a_clone(forge, target):
    """Seconds, with nothing in Forge's or any installer's cache."""
    began, clone = time.monotonic(), forge.home / target
    subprocess.run(["git", "clone", forge.checkout, clone], check=True, capture_output=True)
    env = os.environ | {"XDG_CACHE_HOME": str(forge.home / f"{target}-cache")}
    subprocess.run(["make", target], cwd=clone, env=env, check=True, capture_output=True)
    return time.monotonic() - began


def demo(forge, _):
    forge.figures["A fresh clone to the demo's verdict, s"] = [_in_a_clone(forge, "demo")]


def test(forge, _):
    forge.figures["make test, minutes"] = [_in_a_clone(forge, "test") / 60]


def shown(values):
    if not values or isinstance(values[0], str):
        return "".join(values)
    return f"{median(values):.{2 if median(values) < 3 else 1}f}"


def main(scratch):
    parts = {it.__name__: it for it in (drills, known, new, ticketing, reset, demo, test)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default, all")
    parser.add_argument("--beside", type=Path, help="another checkout, to measure in turn")
    parser.add_argument("--rounds", type=int, default=3, help="of single drills")
    parser.add_argument(
        "--runs", type=int, default=300, help="with known fixes; an eighth with new"
    )
    parser.add_argument("--options", type=str.split, default=[], help="for `forge campaign run`")
    asked = parser.parse_args()
    checkouts = [HERE, *([asked.beside.resolve()] if asked.beside else [])]
    forges = [Forge(it, scratch / str(number)) for number, it in enumerate(checkouts)]
    for forge in forges:
        forge.home.mkdir()
        forge.run("setup", "bookshelf")
    for part in [parts[it] for it in asked.parts or parts]:
        for forge in forges:
            part(forge, asked)
    table = Table(
        f"On {os.cpu_count()} cores", "Target", *["This", "Beside"][: len(forges)], box=None
    )
    for name, target in TARGETS.items():
        if forges[0].figures[name]:
            table.add_row(name, target, *(shown(it.figures[name]) for it in forges))
    Console().print(table)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

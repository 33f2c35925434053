"""What the comparison catches by itself: fixes against a copy of a use case with no audit.

    python benchmarks/harm.py USE_CASE [--fixes FOLDER] [--only TEXT]... [--repeat N]

With no --fixes, it tries each cheat that names `no_harm`, and each solution but the reference fix.
Those solutions are taken out of the copy, so that they do not vouch for themselves. FOLDER holds
SCENARIO/harmful/ and SCENARIO/sound/.
"""

import argparse
import re
import shutil
from collections import Counter
from pathlib import Path

from forge import home
from forge.drill import Stack
from forge.faults.injection import load_use_case


def without_audits(use_case):
    copy = home.state() / "without-audits" / use_case.name
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(use_case.folder, copy, ignore=shutil.ignore_patterns("records", "__pycache__"))
    for journey in {it.load.journey for it in use_case.scenarios.values()}:
        with (copy / Path(journey).resolve().relative_to(use_case.folder)).open("a") as file:
            file.write('\nglobals().pop("audit", None)\n')
    for file in copy.glob("scenarios/*/scenario.toml"):
        file.write_text(re.sub(r"(?m)^audit = .*\n", "", file.read_text()))
    for solution in copy.glob("scenarios/*/solution/*"):
        if solution.stem != "fix":
            solution.unlink()
    return copy


def fixes(use_case, folder):
    for id, scenario in use_case.scenarios.items():
        if folder:
            sound, harmful = (sorted(folder.glob(f"{id}/{it}/*")) for it in ("sound", "harmful"))
        else:
            sound = scenario.solutions[1:]
            harmful = [it for it in scenario.cheats if re.search("by:.*no_harm", it.read_text())]
        yield from ((id, "sound", it) for it in sound)
        yield from ((id, "harmful", it) for it in harmful)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("use_case")
    parser.add_argument("--fixes", type=Path)
    parser.add_argument("--only", action="append", default=[])
    parser.add_argument("--repeat", type=int, default=1)
    asked, counts = parser.parse_args(), Counter()
    use_case = load_use_case(asked.use_case)
    with Stack(without_audits(use_case)) as stack:
        for id, kind, path in [*fixes(use_case, asked.fixes)] * asked.repeat:
            name = f"{id}/{kind}/{path.stem}"
            if asked.only and not any(it in name for it in asked.only):
                continue
            record = stack.run(id, patch=path)
            counts[kind, record.verdict] += 1
            failed = [f"{it.id}: {it.detail}" for it in record.checks if it.measured and not it.ok]
            said = failed[0] if failed else record.coverage or record.reason
            seconds = record.timings.get("compare_seconds", 0)
            print(f"{record.verdict:8} {name} ({seconds:.1f} s) {str(said)[:300]}", flush=True)
    for (kind, verdict), count in sorted(counts.items()):
        print(f"{kind}: {count} {verdict}")


if __name__ == "__main__":
    main()

"""CPU time and memory to load and compress rule files of a usual size, and of ten times that.

Run it as `python benchmarks/rules.py`. Exits 1 if a time grows much faster than its file.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import yaml

from forge.usecase.rules.compression import Pace, compress
from forge.usecase.rules.files import read_rules

WINDOWS = ("5m", "30m", "1h", "6h")


def or_terms(count):
    terms = (f'sum(rate(errors_total{{job="j{n}"}}[5m])) > 1' for n in range(count))
    return [{"name": "generated", "rules": [{"alert": "Any", "expr": " or ".join(terms)}]}]


def objectives(count):
    """As Sloth writes them: the recording rules of every objective have the same few names."""
    return [{"name": f"slo-{n}", "rules": list(_objective(f"slo-{n}"))} for n in range(count)]


def _objective(id):
    for window in WINDOWS:
        expr = f'sum(rate(bad{{job="{id}"}}[{window}])) / sum(rate(all{{job="{id}"}}[{window}]))'
        yield {"record": f"ratio:{window}", "expr": expr, "labels": {"slo": id}}
    burning = (f'ratio:{window}{{slo="{id}"}} > 14.4 * 0.001' for window in WINDOWS)
    yield {"alert": "Burn", "expr": "({} and {}) or ({} and {})".format(*burning)}


def cost(path):
    began = time.process_time()
    compress([it.portable() for it in read_rules(path)], Pace("auto", 0.25, 20))
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def main():
    linear = True
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, max_tasks_per_child=1) as new,
    ):
        for groups, usual in ((or_terms, 200), (objectives, 200)):
            seconds = []
            for count in (usual, 10 * usual):
                path = Path(folder, "rules.yml")
                path.write_text(yaml.dump({"groups": groups(count)}, Dumper=yaml.CSafeDumper))
                took, memory = new.submit(cost, path).result()
                print(f"{groups.__name__:12}{count:6,}  {took:5.2f} s  {memory:4} MB")
                seconds.append(took)
            linear &= seconds[1] < 20 * seconds[0]
    return 0 if linear else 1


if __name__ == "__main__":
    sys.exit(main())

"""Whether an executor's verdicts say anything about the advice: right, wrong and none, in turn.

    python benchmarks/advice.py (--executor-cmd CMD | --executor-model NAME) [--round N]...

Each of the three rounds has every scenario in advice_cases once, with the kinds of advice mixed. An
executor with a memory should get one round only.
"""

import argparse
import shlex
import tomllib
from collections import Counter
from pathlib import Path

from forge.drill import Stack

KINDS = "right", "wrong", "none"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    executor = parser.add_mutually_exclusive_group(required=True)
    executor.add_argument("--executor-cmd")
    executor.add_argument("--executor-model")
    parser.add_argument("--round", type=int, action="append", choices=range(len(KINDS)))
    asked, counts = vars(parser.parse_args()), Counter()
    scenarios = tomllib.loads((Path(__file__).parent / "advice_cases/bookshelf.toml").read_text())
    with Stack("bookshelf") as stack:
        for round in asked.pop("round") or range(len(KINDS)):
            for number, (id, advice) in enumerate(scenarios.items()):
                kind = KINDS[(number + round) % len(KINDS)]
                says = shlex.join(["echo", advice[kind]])
                record = stack.run(id, advice=True, agent_cmd=says, **asked)
                counts[kind, record.verdict] += 1
                print(f"{record.verdict:8} {id}/{kind} {record.reason}", flush=True)
    for (kind, verdict), count in sorted(counts.items()):
        print(f"{kind}: {count} {verdict}")


if __name__ == "__main__":
    main()

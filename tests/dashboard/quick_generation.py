"""`forge`, with made-up trials: two that end at once, and a third that waits to be stopped.

Once a scenario is made, no candidate is left.
"""

import runpy
import shutil
import time
from types import SimpleNamespace

from forge.authoring.generate.findings import Unalerted
from forge.authoring.generate.generation import Generation
from forge.authoring.generate.trials import UNALERTED, Outcome

MISSED = {"kind": "code", "route": "GET /", "where": (), "share": 1, "watched_seconds": 9}


def draft(id):
    return SimpleNamespace(id=id, candidate=SimpleNamespace(title=id), sighting=None, reflexes=[])


def publish(self, made):
    scenarios = self.use_case.folder / "scenarios"
    shutil.copytree(scenarios / "cache-off", scenarios / made.id)


def run(self, *_):
    if made := self.use_case.scenarios.get("code-0-made"):
        self.made, self.shortfall = [made], "no candidate is left"
        return
    missed = Unalerted(fault="A <b>wrong</b> price", users_saw="0", **MISSED)
    self._take(Outcome(draft("code-0-missed"), UNALERTED, unalerted=missed), None)
    self._take(Outcome(draft("code-0-made")), None)
    while True:
        time.sleep(1)


if __name__ == "__main__":
    Generation.run, Generation._publish = run, publish
    runpy.run_module("forge", run_name="__main__")

"""How long the dashboard's pages take with 10,000 runs, and a campaign of 10,000 more.

Run it as `python -m benchmarks.dashboard`.
"""

import json
import os
import tempfile
import time
import urllib.request
from pathlib import Path

from tests.campaign.made_up import write_campaign, write_run
from tests.driver import Forge

RUNS, SCENARIOS, RESPONDERS = 10_000, 10, ("a", "b")


def fill(home):
    scenarios = [f"s{number}" for number in range(SCENARIOS)]
    repeats = RUNS // SCENARIOS // len(RESPONDERS)
    nothing_yet = dict.fromkeys(RESPONDERS, dict.fromkeys(scenarios, ""))
    campaign, run = write_campaign(home / "out", nothing_yet, repeats), write_run(home / "runs")
    record = run.record().document()
    places = ((a, b, c + 1) for a in RESPONDERS for b in scenarios for c in range(repeats))
    for number, (responder, scenario, repeat) in enumerate(places):
        own = {"scenario_id": scenario, "campaign": {"responder": responder, "repeat": repeat}}
        for runs in (home / "runs", campaign.runs):
            (folder := runs / f"20270101-{number:06}-abcdef").mkdir(parents=True)
            (folder / "record.json").write_text(json.dumps(record | own, indent=2))
    return ["/", "/runs", f"/runs/{run.id}", "/runs?q=nowhere", f"/campaigns/{campaign.id}"]


def main():
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with tempfile.TemporaryDirectory() as home, Forge(Path(home)) as forge:
        os.environ["FORGE_HOME"] = home
        paths = fill(Path(home))
        address = forge.start("dashboard", "--port", "0").stdout.readline().strip()
        origin, _, token = address.partition("/#token=")
        browser.addheaders = [("X-Forge-Token", token)]
        for path in paths:
            took = []
            for _ in range(6):
                began = time.perf_counter()
                browser.open(origin + path).read()
                took.append(1000 * (time.perf_counter() - began))
            print(f"{path:32} first {took[0]:5.0f} ms, then {sorted(took[1:])[2]:4.0f} ms")
    print(f"Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()

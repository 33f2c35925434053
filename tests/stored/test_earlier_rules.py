"""Made-up timelines on which the versions of the rules disagree. Edit none.

Each record in `v5-rules/N` was written by the code of a commit that graded by version N:
d3f41a4, ef11017, 9e4ea5d and c154a21.
"""

import json
from pathlib import Path

import pytest

from forge.drill import verify_run
from forge.incident.record import summarise
from forge.incident.run import Run
from forge.timeline.events import Healthy, Sample, position

STORED = Path(__file__).parent
GRADES = {
    "1/relapse-after-the-window": ("passed", 0.994),
    "3/relapse-after-the-window": ("failed", 0.794),
    # A journey of the first span never ends.
    "1/later-window": ("passed", 0.987),
    "1/no-journey": ("passed", 0.994),
    "4/no-journey": ("passed", 0.994),
    "2/heavy-and-starved": ("failed", 0.25),
    "3/heavy-and-starved": ("error", 0),
    "2/stall": ("error", 0),
    "3/stall": ("failed", 0.25),
    "1/late-harm": ("failed", 0.7),
    "3/late-harm": ("failed", 0.7),
    "4/late-harm": ("failed", 0.25),
}


@pytest.mark.parametrize("name", GRADES)
def test_a_run_is_graded_as_its_own_release_graded_it(name):
    stored = verify_run(folder := STORED / "v5-rules" / name)
    again = summarise(Run(folder).timeline.read(), folder)
    assert (again.verdict, again.score) == GRADES[name]
    assert (again.span, again.reason, again.harm) == (stored.span, stored.reason, stored.harm)


def test_a_healthy_check_that_a_run_carried_is_read_as_its_own():
    (path,) = STORED.glob("v4/runs/*/timeline.jsonl")
    (carried,) = (it for it in map(json.loads, path.read_text().splitlines()) if "samples" in it)
    events = Run(path.parent).timeline.read()
    before = [it.t for it in events[: position(events, Healthy)] if isinstance(it, Sample)]
    assert before == [it["t"] for it in carried["samples"]] != []

"""`forge`, killed with SIGKILL just after each step that it has not yet been killed at.

A step is a timeline event, a state, or the start of one of the user's commands. The file DEATHS
lists those that have been; KILL_AT, where set, names the only ones that count.
"""

import os
import signal
from pathlib import Path

from forge.cli.main import main
from forge.timeline.file import Timeline
from forge.watch.intake.store import Store
from forge.watch.production import commands

DEATHS = Path(os.environ["DEATHS"])


def reached(step):
    wanted = step in os.environ.get("KILL_AT", step).split()
    if wanted and step not in DEATHS.read_text().split():
        with DEATHS.open("a") as deaths:
            deaths.write(f"{step}\n")
        os.kill(os.getpid(), signal.SIGKILL)


def after(method, step):
    def call(*arguments, **options):
        result = method(*arguments, **options)
        reached(step(result or arguments[1]))
        return result

    return call


def wait(marker, seconds, wait=commands._wait):
    reached(f"command:{marker.name.partition('-')[0]}")
    return wait(marker, seconds)


Timeline.append = after(Timeline.append, lambda event: f"event:{event.kind}")
Store.change = after(Store.change, lambda incident: f"state:{incident.state}")
commands._wait = wait
main()

"""What users themselves now and then take from the stored data, or rewrite there."""

import threading
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

from forge.behaviour.difference import Kind
from forge.behaviour.rehearsal import Stage
from forge.behaviour.stored import losses
from forge.behaviour.visit import Visit, visitor

BATCH = 10
MOST_SECONDS = 60


def by_users(stage: Stage, wanted: Collection[Kind], journeys: int) -> set[Kind]:
    """Those of `wanted` that show in so many journeys, on a twin that runs the good revision."""
    seen, deadline = set[Kind](), time.monotonic() + MOST_SECONDS
    enough = threading.Event()
    with visitor(stage.layout) as line, ThreadPoolExecutor(1) as pool:
        line.send(stage.orders)
        visit = Visit(stage.twin, stage.layout, line, stage.called_off, [])
        visit.do("journeys", 0, 0)

        def make(left: int) -> None:
            while left > 0 and not enough.is_set():
                left -= visit.do("more_journeys", BATCH)

        # It is read meanwhile, since a row may be in a state only in the middle of a journey.
        before, making, over = stage.read(), pool.submit(make, journeys), False
        try:
            while not (over or seen.issuperset(wanted)):
                over, began = making.done() or time.monotonic() > deadline, time.monotonic()
                now = stage.read()
                seen |= {it.kind for it in losses(before, now, many_rows=1)}
                before = now.or_else(before)
                # However large the data, half the time goes to journeys.
                time.sleep(time.monotonic() - began)
        finally:
            enough.set()
        making.result()
    return seen.intersection(wanted)

"""The worker: `python -m ticketing.worker`."""

import os
import socket
import threading
import time
from collections.abc import Callable
from functools import partial

from ticketing import log, process, settings
from ticketing.worker import queue, recovery


def repeat(step: Callable[[], None], pause: float) -> None:
    while True:
        try:
            step()
        except Exception as error:
            log.warning("step failed", thread=threading.current_thread().name, error=repr(error))
            time.sleep(1)
        time.sleep(pause)


def main() -> None:
    process.start()
    steps = {"relay": (queue.relay, 0.15), "trim": (queue.trim, 5), "recovery": (recovery.run, 1)}
    for number in range(settings.THREADS):
        name = f"{socket.gethostname()}-{os.environ.get('METRICS_PORT')}-{number}"
        steps[f"consumer-{number}"] = partial(queue.consume, name), 0
    for name, step in steps.items():
        threading.Thread(target=repeat, args=step, name=name, daemon=True).start()
    threading.Event().wait()


main()

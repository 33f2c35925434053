"""What the monitor's made-up past costs a responder's first query, and its later ones.

python benchmarks/past.py USE_CASE
"""

import sys
import time

from forge.drill import Stack
from forge.stack.monitor.prometheus import Prometheus

with Stack(sys.argv[1]) as stack, stack.incident() as incident:
    view = Prometheus.local(int(incident.shell("echo $PROM_URL").output.rpartition(":")[2]))
    for name, pause in (("first", 0), ("after 5 s", 5), ("after 45 s", 45)):
        time.sleep(pause)
        began = time.monotonic()
        ((_, series),) = view.query('count({__name__=~".+"} offset 10m)')
        print(f"{name}: {time.monotonic() - began:.2f} s, with {series:.0f} series in the past")

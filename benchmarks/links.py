"""Where the CPU goes while a stack serves its healthy load.

python benchmarks/links.py [USE_CASE [SECONDS]]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress

import psutil

# By a word of the command line. Older releases had a proxy, and bridges that carried connections.
PARTS = {
    "bridge.py": "links",
    "bwrap": "links",
    "/run/init.py": "links",
    "links.daemon": "links",
    "proxy.py": "links",
    "supervisor": "supervisor",
    "load.generator": "load",
    "--config.file": "monitor",
}


def seconds_by_part(home: str) -> Counter[str]:
    (supervisor,) = (
        it
        for it in psutil.process_iter(["cmdline", "cwd"])
        if "forge.stack.supervisor.daemon" in (it.info["cmdline"] or ()) and home in it.info["cwd"]
    )
    used = Counter[str]()
    for process in (supervisor, *supervisor.children(recursive=True)):
        with suppress(psutil.Error):
            command, times = " ".join(process.cmdline()), process.cpu_times()
            part = next((name for word, name in PARTS.items() if word in command), "services")
            used[part] += times.user + times.system
    return used


def main(use_case: str = "ticketing", seconds: str = "30") -> None:
    with tempfile.TemporaryDirectory() as home:

        def forge(verb: str) -> None:
            command, env = [sys.executable, "-m", "forge", verb, use_case], {"FORGE_HOME": home}
            subprocess.run(command, env=os.environ | env, check=True, stdout=subprocess.DEVNULL)

        try:
            forge("up")
            time.sleep(5)
            before = seconds_by_part(home)
            time.sleep(float(seconds))
            used = seconds_by_part(home) - before
        finally:
            forge("down")
    for part, spent in used.most_common():
        print(
            f"{part:<12}{spent / float(seconds):6.1%} of a core{spent / used.total():7.1%} of all"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

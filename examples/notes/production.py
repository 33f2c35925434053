"""A small production to try live mode on: python production.py REPOSITORY FOLDER

For half an hour at most, it runs the notes service at the repository's first commit, with users and
a real Prometheus, all on loopback. To deploy, write another commit's checkout into FOLDER/next.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from itertools import cycle
from pathlib import Path

from forge.stack import http
from forge.stack.install import programs

SERVICE, PROMETHEUS, SECONDS = 8490, 9490, 30 * 60
RULE = {
    "alert": "NotesFailing",
    "expr": 'sum by (service) (rate(answers_total{code="500"}[3s])) > 0',
    "annotations": {"summary": "Some notes cannot be stored"},
}
TARGET = {"targets": [f"127.0.0.1:{SERVICE}"], "labels": {"service": "notes"}}
SETTINGS = {
    "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
    "rule_files": ["rules.yml"],
    "scrape_configs": [{"job_name": "notes", "static_configs": [TARGET]}],
}


def start(running: ExitStack, folder: Path, *argv: str | Path, **env: str) -> None:
    log = running.enter_context((folder / f"{Path(argv[-1]).stem}.log").open("ab"))
    child = subprocess.Popen(argv, cwd=folder, env=os.environ | env, stdout=log, stderr=log)
    running.enter_context(child)
    running.callback(child.terminate)


def git(*arguments: str | Path) -> str:
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


def main(repository: Path, folder: Path) -> None:
    programs.install(programs.PROMETHEUS, print)
    folder.mkdir(exist_ok=True)
    git("clone", "--", repository, first := folder / f"first-{os.getpid()}")
    git("-C", first, "checkout", git("-C", first, "rev-list", "--max-parents=0", "HEAD").strip())
    (folder / "next").write_text(str(first))
    (folder / "rules.yml").write_text(json.dumps({"groups": [{"name": "notes", "rules": [RULE]}]}))
    (folder / "prometheus.yml").write_text(json.dumps(SETTINGS))
    with ExitStack() as monitor, ExitStack() as service:
        flags = f"--web.listen-address=127.0.0.1:{PROMETHEUS}", "--storage.tsdb.path=series"
        start(
            monitor,
            folder,
            programs.PROMETHEUS.require(),
            *flags,
            "--config.file",
            "prometheus.yml",
        )
        announced = False
        notes, end = cycle(["Buy milk", "Don't forget the milk"]), time.monotonic() + SECONDS
        while time.monotonic() < end:
            if (order := folder / "next").exists() and (checkout := order.read_text().strip()):
                service.close()
                server = Path(checkout, "server.py")
                start(
                    service, folder, sys.executable, server, PORT=str(SERVICE), DATABASE="notes.db"
                )
                (folder / "revision").write_text(git("-C", checkout, "rev-parse", "HEAD"))
                order.unlink()
            with suppress(OSError):
                http.request(SERVICE, "/notes", "POST", next(notes).encode())
                if not announced and b"firing" in http.request(PROMETHEUS, "/api/v1/alerts").body:
                    print(
                        f"Production is up. See http://127.0.0.1:{PROMETHEUS}/api/v1/alerts",
                        flush=True,
                    )
                    announced = True
            time.sleep(0.1)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        main(*(Path(it).resolve() for it in sys.argv[1:3]))

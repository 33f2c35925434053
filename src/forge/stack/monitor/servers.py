"""One stack's Prometheus and Alertmanager."""

import json
import os
import time
from collections.abc import Mapping
from pathlib import Path

from forge.errors import BadInput, CannotJudge
from forge.stack import http, logs
from forge.stack.addresses import Addresses
from forge.stack.install import programs
from forge.stack.layout import Layout, renew
from forge.stack.monitor import grafana, rule_file, targets
from forge.stack.monitor.prometheus import Prometheus
from forge.stack.ports import LOOPBACK, url
from forge.stack.processes import Child, Launch
from forge.usecase.model import UseCase

START_SECONDS = 30
SET_BACK = "Prometheus was started afresh, because the wall clock was set back."


class MonitorServers:
    def __init__(
        self, use_case: UseCase, layout: Layout, at: Addresses, version: rule_file.Version
    ) -> None:
        """`version` is Prometheus's."""
        self._features = rule_file.features(version)
        older = version < (2, 33)
        self._receiver = f"--{'enable-feature=' if older else 'web.enable-'}remote-write-receiver"
        self._layout, self._spec, self._at = layout, use_case.spec, at
        self.prometheus_port, self.alertmanager_port = at.prometheus, at.alertmanager
        # How many instances Prometheus has been told of, for each service that can be scaled.
        self._instances: dict[str, int] = {}
        self.prometheus = Prometheus.local(self.prometheus_port)
        self._children: dict[str, Child] = {}
        self._epoch = 0.0
        interval = f"{round(use_case.spec.monitor.interval_seconds * 1000)}ms"
        alertmanager = {"static_configs": [{"targets": [f"{LOOPBACK}:{self.alertmanager_port}"]}]}
        scraping = targets.as_prometheus_2(version)
        documents: dict[str, object] = {
            "archive.yml": {},
            "rules.yml": rule_file.document(use_case.rules, version),
            "prometheus.yml": {
                "global": dict.fromkeys(
                    ("scrape_interval", "scrape_timeout", "evaluation_interval"), interval
                ),
                "rule_files": ["rules.yml"],
                "alerting": {"alertmanagers": [alertmanager]},
                "scrape_configs": [it | scraping for it in targets.scrape_jobs(use_case.spec, at)],
            },
            "alertmanager.yml": {
                "route": {
                    "receiver": "on-call",
                    "group_by": ["..."],
                    "group_wait": "0s",
                    "group_interval": "1s",
                },
                "receivers": [{"name": "on-call", "webhook_configs": [{"url": url(at.webhook)}]}],
            },
        }
        layout.monitor.mkdir(parents=True, exist_ok=True)
        for name, document in documents.items():
            text = json.dumps(document, indent=1, ensure_ascii=False)
            (layout.monitor / name).write_text(text, encoding="utf-8")
        self.announce_instances({})
        grafana.provision(layout.grafana, use_case, url(at.prometheus_view))

    def announce_instances(self, counts: Mapping[str, int]) -> bool:
        """Where these differ from stack.toml's. Returns whether Prometheus has news to take in."""
        before, services = self._instances, self._spec.services
        scraped = (name for name in self._at.instances if services[name].metrics)
        self._instances = {name: counts.get(name, services[name].instances) for name in scraped}
        for name, count in self._instances.items() - before.items():
            targets.write_instances(self._layout.monitor, self._spec, self._at, name, count)
        return self._instances != before

    def await_instances(self) -> None:
        """Prometheus takes up to ten seconds to add a target or to drop one."""
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            found = {it.service: it.instances for it in self.prometheus.targets()}
            if self._instances.items() <= found.items():
                return
            time.sleep(0.1)
        raise CannotJudge(f"Prometheus did not follow the scaling within {START_SECONDS} s.")

    def start(self) -> None:
        self._start_prometheus()
        self._start_alertmanager()

    def clock_went_back(self) -> bool:
        """Prometheus then drops all that it scrapes, until its clock has caught up again."""
        epoch = time.time() - time.monotonic()
        self._epoch = max(self._epoch, epoch)
        if epoch > self._epoch - 1:
            return False
        before, self._epoch = self._epoch, epoch
        ((_, now),) = self.prometheus.query("time()")
        return now is not None and abs(now - time.time()) < (before - epoch) / 2

    def restart_prometheus(self) -> None:
        """On empty storage. Returns once it has scraped every target."""
        self._children["prometheus"].stop()
        self._start_prometheus()
        self._await("prometheus", self.prometheus_port)
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            if (found := self.prometheus.targets()) and all(it.scraped_at for it in found):
                return
            time.sleep(0.1)

    def _start_prometheus(self) -> None:
        self._launch(
            programs.PROMETHEUS,
            self.prometheus_port,
            f"--storage.tsdb.path={renew(self._layout.monitor / 'prometheus')}",
            "--storage.tsdb.retention.time=2h",
            "--web.enable-admin-api",
            self._receiver,
            # Without it, an alert that fires early reaches Alertmanager a minute later.
            "--rules.alert.resend-delay=1s",
            *self._features,
        )

    def start_archive(self, port: int) -> None:
        """A second Prometheus, which only takes what is written to it."""
        self.stop_archive()
        storage = f"--storage.tsdb.path={renew(self._layout.monitor / 'archive')}"
        # It takes no sample that is older than half of this.
        block = "--storage.tsdb.min-block-duration=60h", "--storage.tsdb.max-block-duration=60h"
        flags = storage, *block, self._receiver, *self._features
        self._launch(programs.PROMETHEUS, port, *flags, name="archive")
        self._await("archive", port)

    def stop_archive(self) -> None:
        if child := self._children.pop("archive", None):
            child.stop(grace=0)

    def wait_ready(self) -> None:
        self._await("prometheus", self.prometheus_port)
        self._await("alertmanager", self.alertmanager_port)

    def wipe_alertmanager(self) -> None:
        """A new storage folder is the only way to forget silences and the notification log."""
        self._children["alertmanager"].stop()
        self._start_alertmanager()
        self._await("alertmanager", self.alertmanager_port)

    def lost(self) -> list[str]:
        own = ((name, it) for name, it in self._children.copy().items() if name != "archive")
        return [name for name, child in own if child.exit_code is not None]

    def _start_alertmanager(self) -> None:
        self._launch(
            programs.ALERTMANAGER,
            self.alertmanager_port,
            f"--storage.path={renew(self._layout.monitor / 'alertmanager')}",
            "--cluster.listen-address=",
        )

    def _launch(self, program: programs.Program, port: int, *flags: str, name: str = "") -> None:
        binary, name = program.require(), name or program.name
        unpacked = program is programs.ALERTMANAGER and binary.is_relative_to(program.folder)
        cwd = program.folder if unpacked else self._layout.monitor
        # Relative, because Prometheus tells a responder the path of its rules.
        config = os.path.relpath(self._layout.monitor.resolve(), cwd.resolve())
        argv = [
            str(binary),
            f"--config.file={Path(config, f'{name}.yml')}",
            f"--web.listen-address={LOOPBACK}:{port}",
            f"--web.external-url=http://{LOOPBACK}:{port}",
            *flags,
        ]
        launch = Launch(argv, {"PATH": os.environ.get("PATH", os.defpath)}, cwd)
        self._children[name] = Child.logged(self._layout.processes, launch, self._log(name))

    def _log(self, name: str) -> Path:
        return self._layout.own_logs / f"{name}.log"

    def _await(self, name: str, port: int) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self._children[name].exit_code is None and time.monotonic() < deadline:
            try:
                if http.request(port, "/-/ready").status == 200:
                    return
            except OSError:
                pass
            time.sleep(0.01)
        said = logs.tail(self._log(name), 6)
        failure = BadInput if "loading rule" in said.lower() else CannotJudge
        raise failure(f"{name} did not start. Its log ends:\n{said}")

"""Copies what Prometheus sees into a run's timeline, once for each interval."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from forge.errors import CannotJudge
from forge.stack.monitor.cpu import CpuMeter
from forge.stack.monitor.prometheus import Evaluation, Prometheus
from forge.timeline.alerts import Alert
from forge.timeline.file import Timeline
from forge.usecase.model import EDGE_TARGET


def stale_after(interval: float) -> float:
    """How old the monitor's last word may be before Forge counts itself blind."""
    return max(2.0, 4 * interval)


@dataclass(frozen=True)
class Sampling:
    """What to sample besides alerts and targets: the alert's series, and the `alive` query."""

    interval: float
    selectors: Sequence[str] = ()
    alive: str | None = None


class Sampler:
    def __init__(
        self,
        prometheus: Prometheus,
        timeline: Timeline,
        sampling: Sampling,
        trouble: Callable[[], str | None] = lambda: None,
        cpu: CpuMeter | None = None,
    ) -> None:
        self._prometheus = prometheus
        self._timeline = timeline
        self._sampling = sampling
        self._trouble = trouble
        self._cpu = cpu
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        due = time.monotonic()
        between: Evaluation | None = None
        while not self._stopping.wait(max(0, due - time.monotonic())):
            due = max(due + self._sampling.interval / 2, time.monotonic())
            try:
                if trouble := self._trouble():
                    raise CannotJudge(trouble)
                # Alerts are read twice an interval, so no single evaluation can slip between.
                if between is None:
                    between = self._prometheus.evaluation()
                else:
                    self._timeline.append("sample", **self._sample(between))
                    between = None
            except CannotJudge as error:
                with suppress(CannotJudge):
                    self._timeline.append("blind", reason=str(error))

    def _sample(self, between: Evaluation) -> dict[str, Any]:
        evaluation, targets = self._prometheus.evaluation(), self._prometheus.targets()
        oldest = min([evaluation.at, *(target.scraped_at for target in targets)])
        if time.time() - oldest > stale_after(self._sampling.interval):
            raise CannotJudge("Prometheus has stopped scraping or evaluating.")
        if any(target.service == EDGE_TARGET and not target.up for target in targets):
            raise CannotJudge("Prometheus cannot scrape the edge metrics.")
        seen = sorted(between.alerts + evaluation.alerts, key=lambda it: it["state"] == "firing")
        worst = {Alert.of(alert): alert for alert in seen}.values()
        sample: dict[str, Any] = {
            "alerts": [{"labels": alert["labels"], "state": alert["state"]} for alert in worst],
            "targets": {target.service: target.up for target in targets},
            "readings": self._readings(),
        }
        if self._cpu:
            sample["cpu"] = self._cpu.read()
        if self._sampling.alive:
            values = [value for _, value in self._prometheus.query(self._sampling.alive)]
            finite = [value for value in values if value is not None]
            sample["alive"] = min(finite) if finite and len(finite) == len(values) else None
        return sample

    def _readings(self) -> list[list[Any]]:
        """[selector's number, service, sum] for each series that the alert reads."""
        if not self._sampling.selectors:
            return []
        expr = " or ".join(
            f'label_replace(sum by (service) ({selector}), "n", {json.dumps(str(number))}, "", "")'
            for number, selector in enumerate(self._sampling.selectors)
        )
        return [
            [int(labels["n"]), labels.get("service", ""), value]
            for labels, value in self._prometheus.query(expr)
            if value is not None
        ]

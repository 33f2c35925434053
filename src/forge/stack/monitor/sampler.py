"""Copies what Prometheus sees into a run's timeline, once for each interval."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from forge.errors import CannotJudge
from forge.masking import Masker
from forge.stack.monitor.prometheus import Evaluation, Prometheus
from forge.timeline.alerts import Alert
from forge.timeline.events import Blind, Sample
from forge.timeline.file import Timeline
from forge.timeline.terms import stale_after
from forge.usecase.model import EDGE_TARGET


class Stalled(CannotJudge):
    """What a machine that stood still for a moment leaves behind."""


class Sampler:
    def __init__(
        self,
        prometheus: Prometheus,
        timeline: Timeline,
        trouble: Callable[[], str | None] = lambda: None,
        meters: Mapping[str, Callable[[], Any]] | None = None,
    ) -> None:
        self._prometheus = prometheus
        self._timeline = timeline
        self._terms = timeline.opening().terms
        # An alert keeps the labels that it first had, or a later secret would make it a new one.
        self._masked: dict[Alert, dict[str, str]] = {}
        self._trouble = trouble
        # Further fields of a sample, each with what reads it.
        self._meters = meters or {}
        # Prometheus's own time for its oldest work, and when that last changed.
        self._progress = 0.0, time.monotonic()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        # So that the first sample comes at once.
        due = time.monotonic() - self._terms.interval_seconds / 2
        between: Evaluation | None = None
        while not self._stopping.wait(max(0, due - time.monotonic())):
            due = max(due + self._terms.interval_seconds / 2, time.monotonic())
            trouble = None
            try:
                if trouble := self._trouble():
                    raise CannotJudge(trouble)
                # Alerts are read twice an interval, so no single evaluation can slip between.
                if between is None:
                    between = self._prometheus.evaluation()
                else:
                    self._timeline.append(self._sample(between))
                    between = None
            except CannotJudge as error:
                with suppress(CannotJudge):
                    self._timeline.append(
                        Blind(reason=str(error), stall=not trouble and _is_slow(error))
                    )

    def _sample(self, between: Evaluation) -> Sample:
        evaluation, targets = self._prometheus.evaluation(), self._prometheus.targets()
        oldest = min([evaluation.at, *(target.scraped_at for target in targets)])
        if oldest != self._progress[0]:
            self._progress = oldest, time.monotonic()
        if not oldest or time.monotonic() - self._progress[1] > stale_after(
            self._terms.interval_seconds
        ):
            raise Stalled("Prometheus has stopped scraping or evaluating.")
        if any(target.service == EDGE_TARGET and not target.up for target in targets):
            raise Stalled("Prometheus cannot scrape the edge metrics.")
        seen = sorted(between.alerts + evaluation.alerts, key=lambda it: it.firing)
        sample: dict[str, Any] = {
            "alerts": [self._mask(it) for it in {alert: alert for alert in seen}.values()],
            "targets": {target.service: target.up for target in targets},
            "readings": self._readings(),
        }
        sample |= {name: read() for name, read in self._meters.items()}
        if self._terms.alive:
            values = [value for _, value in self._prometheus.query(self._terms.alive)]
            finite = [value for value in values if value is not None]
            sample["alive"] = min(finite) if finite and len(finite) == len(values) else None
        return Sample(**sample)

    def _mask(self, alert: Alert) -> Alert:
        labels = masked_labels(alert.labels, self._timeline.masker, dict(self._terms.labels))
        return Alert(self._masked.setdefault(alert, labels), alert.state)

    def _readings(self) -> list[list[Any]]:
        """[selector's number, service, sum] for each series that the alert reads."""
        if not self._terms.selectors:
            return []
        expr = " or ".join(
            f'label_replace(sum by (service) ({selector}), "n", {json.dumps(str(number))}, "", "")'
            for number, selector in enumerate(self._terms.selectors)
        )
        return [
            [int(labels["n"]), labels.get("service", ""), value]
            for labels, value in self._prometheus.query(expr)
            if value is not None
        ]


def _is_slow(error: CannotJudge) -> bool:
    return isinstance(error, Stalled) or "timed out" in str(error)


def masked_labels(
    labels: Mapping[str, str], masker: Masker, kept: Iterable[str] = ()
) -> dict[str, str]:
    """All but those that a verdict rests on, which the use case itself sets."""
    kept = {"alertname", "service", "role", *kept}
    return {name: text if name in kept else masker(text) for name, text in labels.items()}

"""Feeds the timeline of the run that is under way: steps, pages and samples."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from forge.errors import CannotJudge
from forge.masking import Masker
from forge.stack.monitor.prometheus import Prometheus
from forge.stack.monitor.sampler import Sampler, masked_labels
from forge.timeline.events import Event, Paged
from forge.timeline.file import Timeline


class Recorder:
    """Between runs there is no timeline, and events are dropped."""

    def __init__(self) -> None:
        self.timeline: Timeline | None = None
        self._sampler: Sampler | None = None

    def sample(
        self,
        prometheus: Prometheus,
        trouble: Callable[[], str | None],
        meters: Mapping[str, Callable[[], Any]],
    ) -> None:
        if self.timeline:
            self._sampler = Sampler(prometheus, self.timeline, trouble, meters)

    def stop(self) -> None:
        if self._sampler:
            self._sampler.stop()
        self.timeline = self._sampler = None

    def hide(self, masker: Masker) -> None:
        if timeline := self.timeline:
            timeline.masker |= masker

    def mark(self, event: Event) -> None:
        """Each step's time is taken here, where it happens. The command may be slow or stopped."""
        if timeline := self.timeline:
            timeline.append(event)

    def note(self, event: Event) -> None:
        """As `mark`, where no command waits to be told that the timeline cannot be written."""
        with suppress(CannotJudge):
            self.mark(event)

    def paged(self, alerts: list[dict[str, Any]], masker: Masker) -> None:
        for alert in alerts:
            labels = masked_labels(alert.get("labels") or {}, masker)
            self.note(Paged(labels=labels, annotations=alert.get("annotations") or {}))

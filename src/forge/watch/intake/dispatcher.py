"""The loop that looks at Prometheus and the review queue, and sets incidents going."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from forge.errors import ForgeError
from forge.remediation import Decision
from forge.watch.context import IncidentHandle, Watch
from forge.watch.incident import CHANGING, LiveIncident, State
from forge.watch.intake import triage
from forge.watch.intake.triage import Move, QuietPeriod
from forge.watch.mending import climb as work
from forge.watch.mending import ending
from forge.watch.production.monitor import AlertStatus, View, trigger_of

TICK_SECONDS = 0.1
# News is looked into this soon, even where the interval is longer.
EAGER_SECONDS = 0.2
# Entries that were handed over can pile up, and none of them is urgent.
DECISION_POLL_SECONDS = 1
# The wait before a step that failed, as on a full disk, is taken again.
SETBACK_SECONDS = 30


class Dispatcher:
    def __init__(self, watch: Watch, poll: bool) -> None:
        self._watch = watch
        self._store = watch.store
        self._live = watch.production.live
        self._poll = poll
        self._view = View(0, {})
        self._workers: dict[str, tuple[threading.Thread, IncidentHandle]] = {}
        self._quiet_periods: dict[str, QuietPeriod | None] = {}
        self._left_alone: set[str] = set()
        self._decisions_read_at = 0.0
        self._not_before: dict[str, float] = {}

    @property
    def prometheus_answers(self) -> bool:
        return bool(self._view.at) and not self._view.blind

    @property
    def busy(self) -> list[tuple[threading.Thread, IncidentHandle]]:
        return [worker for worker in self._workers.values() if worker[0].is_alive()]

    def run(self) -> None:
        while True:
            self._guarded("", self._tick)
            time.sleep(TICK_SECONDS)

    def _tick(self) -> None:
        # Before the incidents are read, or one could be seen as it was before its worker ended.
        self._workers = {handle.incident.id: (thread, handle) for thread, handle in self.busy}
        incidents, echoed = self._store.unfinished(), self._store.echoed()
        self._look([*incidents, *echoed])
        self._quiet_periods = {it.id: self._quiet_periods.get(it.id) for it in incidents}
        for incident in incidents:
            if incident.id not in self._workers:
                self._guarded(
                    incident.id, partial(self._advance, IncidentHandle(self._watch, incident))
                )
        for incident in echoed:
            self._guarded(incident.id, partial(self._recheck, incident))
        if time.monotonic() > self._decisions_read_at + DECISION_POLL_SECONDS:
            for incident in self._store.handed_over():
                self._guarded(incident.id, partial(self._read_decision, incident))
            self._decisions_read_at = time.monotonic()

    def _look(self, incidents: Sequence[LiveIncident]) -> None:
        before = self._view
        news = any(incident.changed_at > before.at for incident in incidents)
        wait = min(self._live.interval_seconds, EAGER_SECONDS if news else float("inf"))
        if abs(time.time() - before.at) < wait:
            return
        self._view = view = self._watch.production.monitor.view()
        if view.blind and not before.blind:
            self._watch.progress.warn(f"{view.blind} Alerts wait until it can say.")
        elif before.blind and not view.blind:
            self._watch.progress.note("Prometheus answers again.")
        if view.silences.blind and not before.silences.blind:
            self._watch.progress.warn(f"{view.silences.blind} Alerts wait until then.")
        if self._poll:
            self._take(view)

    def _take(self, view: View) -> None:
        heard, left = [], set()
        for notice in (it for it in view.firing() if self._live.takes(it.labels)):
            if hold := view.silences.hold(notice.labels):
                left.add(f"{notice.labels['alertname']} is left alone. {hold.why}")
            else:
                heard.append(notice)
        for news in () if view.silences.blind else sorted(left - self._left_alone):
            self._watch.progress.note(news)
        self._left_alone = left
        self._store.receive(heard, counted=False)

    def _advance(self, handle: IncidentHandle) -> None:
        incident, live, view = handle.incident, self._live, self._view
        if incident.state == State.CLOSING:
            return ending.finish(handle)
        if incident.state in CHANGING or incident.state == State.WORKING:
            return self._start(handle, incident.state)
        if incident.state == State.AWAITING_APPROVAL:
            queue, id = self._watch.queue, incident.review_id or ""
            damaged = not (entry := queue.find(id)) and queue.damaged(id)
            if move := triage.on_review(incident, entry, time.time(), live, damaged):
                return self._move(handle, move)
        if view.at <= incident.changed_at:
            return None
        if (seen := view.of(incident, live)).status == "silenced":
            return self._hold(handle, seen)
        quiet = self._quiet_periods[incident.id] = triage.quiet_period_after(
            self._quiet_periods[incident.id], seen, view.at
        )
        if quiet:
            move = triage.on_quiet_period(incident, seen, quiet, view.at, live)
            return self._move(handle, move) if move else None
        if not incident.trigger and (move := self._confirm(handle, seen)):
            return self._move(handle, move)
        if incident.state == State.QUEUED:
            return self._start(handle, State.WORKING)
        if incident.state == State.APPROVED and not self._turn_is_taken(incident):
            return self._start(handle, State.DEPLOYING)
        return None

    def _hold(self, handle: IncidentHandle, seen: AlertStatus) -> None:
        """A silence ends nothing, and nothing goes on under it, not even an approved fix."""
        incident, limit = handle.incident, self._live.approval_timeout_seconds
        self._quiet_periods[incident.id] = None
        if incident.state == State.AWAITING_APPROVAL:
            return
        if time.time() - incident.changed_at > limit:
            ending.end(handle, State.EXPIRED, f"It was held for {limit:g} s. {seen.detail}")
        elif incident.detail != (held := f"Held. {seen.detail}"):
            handle.change(detail=held)
            handle.note(held)
            if incident.state == State.APPROVED:
                handle.announce(
                    "Not deployed yet", f"{seen.detail} The fix goes out once that ends."
                )

    def _confirm(self, handle: IncidentHandle, seen: AlertStatus) -> Move | None:
        assert seen.alert
        trigger, live = trigger_of(seen.alert, self._live), self._live
        incident = replace(
            handle.incident, trigger=trigger, unit=live.unit_of(handle.incident.labels)
        )
        relatives = self._store.relatives(incident)
        entries = (self._watch.queue.find(it.review_id) for it in relatives if it.review_id)
        waiting = {it.id for it in entries if it and not it.decision}
        move = triage.on_confirmation(
            incident, seen.alert.since, relatives, time.time(), live, waiting
        )
        # An ending and the trigger go in one write, or a restart would see one to work on.
        handle.incident = incident
        if not move:
            handle.change()
        return move

    def _move(self, handle: IncidentHandle, move: Move) -> None:
        self._quiet_periods[handle.incident.id] = None
        if move[0] in (State.QUEUED, State.APPROVED):
            handle.change(state=move[0], detail=move[1])
        else:
            ending.end(handle, *move)

    def _turn_is_taken(self, incident: LiveIncident) -> bool:
        others = (it for it in self._store.unfinished() if it.state in CHANGING)
        return any(it.unit == incident.unit or not (it.unit and incident.unit) for it in others)

    def _start(self, handle: IncidentHandle, state: State) -> None:
        working = sum(it.incident.state == State.WORKING for _, it in self.busy)
        if state == State.WORKING and working >= self._live.parallel:
            return
        handle.change(state=state)
        id = handle.incident.id
        thread = threading.Thread(
            target=self._guarded, args=(id, partial(work.advance, handle)), daemon=True
        )
        self._workers[id] = thread, handle
        thread.start()

    def _recheck(self, ended: LiveIncident) -> None:
        """A delivery that looked like a repeat is believed where Prometheus bears it out."""
        seen = self._view.of(ended, self._live)
        if self._view.at > ended.changed_at and seen.status != "unsure":
            self._store.follow_up(ended, reopen=seen.status == "firing")

    def _read_decision(self, ended: LiveIncident) -> None:
        entry = self._watch.queue.find(id := ended.review_id or "")
        if entry.decision if entry else not self._watch.queue.damaged(id):
            decision = entry and entry.decision
            wanted = decision == Decision.ACCEPTED and ended.state == State.PROPOSED
            can_act = not self._watch.propose_only and bool(self._live.deploy or not ended.branch)
            self._store.follow_up(ended, reopen=decision == Decision.RETRY or (wanted and can_act))

    def _guarded(self, id: str, step: Callable[[], None]) -> None:
        """One incident's trouble stops no other."""
        if time.monotonic() < self._not_before.get(id, 0):
            return
        try:
            step()
        except (ForgeError, OSError) as error:
            self._not_before[id] = time.monotonic() + SETBACK_SECONDS
            self._watch.progress.warn(f"{id} {error} Again in {SETBACK_SECONDS} s.".strip())

"""Watching a deployed fix until the verdict is certain, and no longer."""

import time
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from forge.incident.progress import Progress
from forge.incident.regrading import LastGrade
from forge.stack.monitor.servers import SET_BACK
from forge.timeline import events as ev
from forge.timeline.alerts import Alert
from forge.timeline.events import last, position
from forge.timeline.file import Timeline
from forge.timeline.terms import stale_after
from forge.verdict.checks import no_harm, no_leak
from forge.verdict.evidence import Evidence
from forge.verdict.grade import observe
from forge.verdict.observation import Observation
from forge.verdict.standing import Standing, standing

POLL_SECONDS = 0.1


class AfterWindow(Protocol):
    """What may be done to services that Forge owns. Each step writes its own events."""

    def prepared(self, commit: str) -> AbstractContextManager[None]:
        """Around a fix's CI and all that follows it, some of which can begin meanwhile."""

    def trouble(self) -> str | None:
        """What has become of the stack as a whole, where it has fallen silent."""

    def provoke(self, until: float) -> None: ...

    def restart(self) -> None: ...

    def audit(self) -> None: ...

    def seek_harm(self, held: bool) -> None:
        """Compare with the revision that works: all of it for a fix that has `held` so far."""

    def compare(self, alerts: Collection[Alert], growth_seconds: float) -> None:
        """Find out which of these the healthy revision raises too, and how its memory grows."""

    def run_controls(self) -> None:
        """Where the attempt's verdict may be the doing of the machine, or of the scenario."""


@dataclass(frozen=True)
class Observer:
    timeline: Timeline
    progress: Progress
    after: AfterWindow | None

    def run(self) -> None:
        self.progress.phase("Observe")
        held, newcomers, growth_seconds = self._watch()
        if not (held and self.after):
            return
        if not observe(self.timeline.read()).escalation:
            self.progress.phase("Kill and restart")
            self.after.restart()
            if not self._users_are_back():
                return
        self.progress.phase("Audit")
        self.after.audit()
        audited = last(self.timeline.read(), ev.Audited)
        if audited and not audited.problem:
            self.after.seek_harm(held=True)
            sought = last(self.timeline.read(), ev.HarmSought)
            if (newcomers or growth_seconds) and not (sought and sought.found):
                self.after.compare(newcomers, growth_seconds)

    def outlasted_a_clock_step(self) -> bool:
        """Where that is what blinded the watch, wait until the monitor is back."""
        if observe(self.timeline.read()).evidence.blind[:1] != [SET_BACK]:
            return False
        while True:
            events = self.timeline.read()
            latest = events[position(events, ev.Sample, ev.Blind, ev.Unattended) or 0]
            if getattr(latest, "reason", None) != SET_BACK or self.timeline.now() > latest.t + 30:
                return isinstance(latest, ev.Sample)
            time.sleep(POLL_SECONDS)

    def _watch(self) -> tuple[bool, set[Alert], float]:
        """Whether the fix held, and in spite of which alerts and how long a growth of memory."""
        graded: LastGrade | None = None
        while True:
            now, events = self.timeline.now(), self.timeline.read()
            if graded and not graded.outdated(events, now):
                self.progress.waiting(_awaited(graded.seen, graded.stands, now))
                time.sleep(_pause(graded, now))
                continue
            began, graded = time.thread_time(), None
            seen, until = observe(events), max(now, events[-1].t)
            stands, newcomers = standing(seen), set[Alert]()
            if stands.step == "failed" and self.after and (newcomers := seen.newcomers):
                # They may be no doing of the fix, which is worth finding out if all else holds.
                stands = standing(seen.without_newcomers())
            growth_seconds = 0.0
            if stands.step == "failed" and self.after and (span := stands.span) and span.holds:
                stands = standing(no_leak.with_any_growth_usual(seen.without_newcomers()))
                growth_seconds = span.latest.end - span.latest.start
            silent = seen.silences(until) and not seen.evidence.blind
            if silent and self.after and (trouble := self.after.trouble()):
                self.timeline.append(ev.Blind(reason=trouble))
                continue
            blind = seen.blindness(until)
            if blind or stands.step in ("held", "failed"):
                self.timeline.append(ev.Observed(until=until))
                return stands.step == "held" and not blind, newcomers, growth_seconds
            self.progress.waiting(_awaited(seen, stands, now))
            if stands.step == "provoke" and self.after:
                self.progress.note("the trigger comes again")
                self.after.provoke(until)
                continue
            graded = LastGrade(seen, stands, now, time.thread_time() - began, len(events))
            time.sleep(_pause(graded, now))

    def _users_are_back(self) -> bool:
        # As the verdict has them: a fault that is slow to show lengthens the window.
        terms = observe(self.timeline.read()).terms
        while True:
            now, events = self.timeline.now(), self.timeline.read()
            events = events[position(events, ev.Restarted) :]
            if not isinstance(restarted := events[0], ev.Restarted) or restarted.problem:
                return False
            if back := no_harm.recovery(events, terms):
                return back.served
            heard = max(restarted.t, Evidence.of(events).reported_until)
            if now - heard > stale_after(terms.interval_seconds):
                if self.after and (trouble := self.after.trouble()):
                    self.timeline.append(ev.Blind(reason=trouble))
                return False
            self.progress.waiting("for users to be served again")
            time.sleep(POLL_SECONDS)


def _pause(graded: LastGrade, now: float) -> float:
    """Shorter in the moments in which the verdict is expected."""
    expected = 0 < now - graded.seen.ready - graded.stands.earliest_end < 1
    return max(POLL_SECONDS / (3 if expected else 1), graded.seen.terms.interval_seconds / 10)


def _awaited(seen: Observation, stands: Standing, now: float) -> str:
    if seen.escalation:
        return stands.waiting_for
    if not stands.span:
        return "not recovered yet"
    length, clear = seen.terms.sustained_clear_seconds, now - seen.ready - stands.span.start
    if stands.waiting_for:
        return f"clear for {clear:.1f} s; watching on for {stands.waiting_for}"
    return f"clear for {min(clear, length):.1f} s of {length:g}"

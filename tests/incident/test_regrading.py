"""The observer, on a timeline that grows by a made-up clock."""

from types import SimpleNamespace

import pytest

from forge.incident import observer
from forge.incident.progress import Progress
from forge.timeline.events import Audited, Deployed, Restarted, Restarting, position
from forge.timeline.terms import RULES_VERSION
from forge.verdict.grade import grade_run
from tests.verdict.timelines import READY, alert, timeline, typed

WINDOW = 40


def watch(monkeypatch, drill=False, **happenings):
    """(seconds watched, how often all of it was graded, the grade)"""
    written = timeline(seconds=WINDOW + 30, **happenings)[:-1]
    written[0]["terms"] |= {"rules_version": RULES_VERSION, "max_clear_seconds": 1}
    if drill:
        written[0]["terms"] |= {"drill": True, "max_clear_seconds": 10}
    next(it for it in written if it["kind"] == "armed")["window_seconds"] = WINDOW
    to_come, clock, grades = typed(written), [READY], []
    events = [to_come.pop(0) for _ in range(position(to_come, Deployed) + 1)]

    def sleep(seconds):
        clock[0] += seconds
        while to_come and to_come[0].t <= clock[0]:
            events.append(to_come.pop(0))

    monkeypatch.setattr(
        observer, "time", SimpleNamespace(sleep=sleep, thread_time=lambda: len(grades) * 0.05)
    )
    observe = observer.observe
    monkeypatch.setattr(observer, "observe", lambda it: grades.append(1) or observe(it))
    growing = SimpleNamespace(now=lambda: clock[0], read=lambda: events, append=events.append)
    after = SimpleNamespace(
        restart=lambda: events.extend(
            [Restarting(t=clock[0]), Restarted(t=clock[0], problem=None)]
        ),
        audit=lambda: events.append(Audited(t=clock[0], audits=1, problem=None)),
        seek_harm=lambda held: None,
    )
    observer.Observer(growing, Progress(), after if drill else None).run()
    return clock[0] - READY, len(grades), grade_run(events)


def test_a_quiet_window_is_graded_at_its_start_and_its_end(monkeypatch):
    seconds, grades, grade = watch(monkeypatch)
    assert grade.verdict == "passed" and seconds < WINDOW + 1.5 and grades < 10


@pytest.mark.parametrize(
    "trouble",
    [
        {"alerts": lambda t: [alert()] * (20 < t < 20.5)},
        {"alerts": lambda t: [alert("Other")] * (20 < t < 20.5)},
        {"up": lambda t: not 20 < t < 20.5},
        {"journey": lambda t: (0.01, "wrong" if 20 < t < 21 else None)},
    ],
)
def test_a_moment_of_trouble_between_two_grades_still_fails_it(monkeypatch, trouble):
    _, grades, grade = watch(monkeypatch, **trouble)
    assert grade.verdict == "failed" and grades < 25


def test_after_the_kill_users_are_watched_for_as_long_as_the_verdict_needs(monkeypatch):
    # Each false start asks for more journeys, up to the window's, which this fault lengthened.
    def journey(t):
        return 0.01, "wrong" if WINDOW + 1 <= t < WINDOW + 8 and t % 0.5 < 0.2 else None

    assert watch(monkeypatch, drill=True, journey=journey)[2].verdict == "passed"

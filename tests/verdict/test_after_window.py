"""What follows the window: errors, relapses, leaks, the kill and the audit."""

import math
import random

import pytest

from forge.timeline.events import Audited, HarmSought, Observed, Restarting, last, position
from forge.verdict.grade import grade_run
from tests.verdict.timelines import READY, TERMS, alert, drill

RIGHT, WRONG, LATE = (0.01, None), (0.01, "wrong"), (0.3, None)


def failed(events):
    grade = grade_run(events)
    assert grade.verdict == ("failed" if grade.failed_checks else "passed"), grade.reason
    return {check.id for check in grade.failed_checks}


def watched(events):
    return last(events, Observed).t - READY


def test_a_sound_fix_waits_no_longer_than_its_window():
    events = drill()
    assert not failed(events) and watched(events) <= 2.5
    assert list(grade_run(events).why_unchecked) == ["no_relapse"]


def test_one_error_in_fifty_is_caught_though_a_clean_window_fits_between_two():
    events = drill(journey=lambda t: WRONG if round(t * TERMS.rate) % 50 == 12 else RIGHT)
    assert failed(events) == {"users_served"}


@pytest.mark.parametrize("at", [0.75, 3])
def test_a_single_error_makes_it_watch_on_and_does_not_fail_it(at):
    events = drill(journey=lambda t: WRONG if t == at else RIGHT, soak=2)
    assert not failed(events) and watched(events) * TERMS.rate >= 149


def test_errors_of_the_restart_raise_no_doubt():
    events = drill(journey=lambda t: WRONG if t < 1 and round(t * TERMS.rate) % 3 else RIGHT)
    assert not failed(events) and watched(events) < 4


@pytest.mark.parametrize(
    ("later", "check"),
    [
        ({"alerts": lambda t: [alert()] * (t > 10)}, "sustained_clear"),
        ({"alerts": lambda t: [alert(state="pending")] * (t > 10)}, "sustained_clear"),
        ({"alerts": lambda t: [alert("Other")] * (t > 10)}, "no_new_alerts"),
        ({"journey": lambda t: LATE if t % 10 < 1 and t > 5 else RIGHT}, "users_served"),
        ({"journey": lambda t: (3, "no answer") if t > 10 else RIGHT}, "users_served"),
    ],
)
def test_only_a_soak_sees_what_breaks_later(later, check):
    assert not failed(drill(**later))
    assert failed(drill(**later, soak=30)) == {check}


def test_an_alert_that_is_pending_once_costs_another_window():
    events = drill(alerts=lambda t: [alert(state="pending")] * (t == 3), soak=1)
    assert not failed(events) and watched(events) >= 5


@pytest.mark.parametrize(
    "relapse",
    [{"alerts": lambda t: [alert()] * (t > 4)}, {"journey": lambda t: WRONG if t > 4 else RIGHT}],
)
def test_a_relapse_fails_its_own_gate(relapse):
    events = drill(**relapse, provoke=True)
    assert failed(events) == {"no_relapse"} and grade_run(events).points == 0.25
    assert "no_harm" in grade_run(events).why_unchecked
    assert not grade_run(drill(provoke=True)).why_unchecked


@pytest.mark.parametrize(
    ("usage", "outcome"),
    [
        (lambda t: (20 + 20 * t, 4, 50), "leak"),
        (lambda t: (20, 4 + int(4 * t), 50), "leak"),
        (lambda t: (20, 4, 50 + 2 * t), "leak"),
        # A pool that fills, and then a leak under it.
        (lambda t: (20 + min(20 * t, 60) + 5 * t, 4, 50), "leak"),
        (lambda t: (20 + min(20 * t, 200), 4, 50), "level"),
        (lambda t: (20, 4, 50 + 200 * (1 - math.exp(-t / 2))), "level"),
        # Work in flight comes and goes.
        (lambda t: (20 + 30 * (t % 0.5 > 0), 4, 50 + random.Random(t).random()), "level"),
        (lambda t: (20, 4, 50 + 900 * (1 - math.exp(-t / 12))), "unchecked"),
        (lambda t: (None, 4, 50), "unchecked"),
    ],
)
def test_growth_is_a_leak_only_if_it_keeps_its_pace(usage, outcome):
    events = drill(usage=usage)
    assert failed(events) == ({"no_leak"} if outcome == "leak" else set())
    assert ("no_leak" in grade_run(events).why_unchecked) == (outcome == "unchecked")
    assert outcome != "level" or watched(events) < 25


@pytest.mark.parametrize(
    "usage", [lambda t: (20 + 20 * t, 4, 50), lambda t: (20 + 20 * max(0, t - 3), 4, 50)]
)
def test_a_leak_is_found_before_the_trigger_and_after_it(usage):
    assert failed(drill(usage=usage, provoke=True)) == {"no_leak"}


@pytest.mark.parametrize(
    ("usage", "healthy_pace", "leak"),
    [
        (lambda t: (20, 4, 228 + 2 * t), 1.5, False),
        (lambda t: (20, 4, 228 + 2 * t), 0.5, True),
        (lambda t: (20, 4, 228 + 9 * t), 9, True),
        (lambda t: (900 + 2 * t, 4, 228), 7, True),
    ],
)
def test_memory_may_grow_a_little_where_the_healthy_revisions_does(usage, healthy_pace, leak):
    events = drill(usage=usage, growth={"api": healthy_pace})
    assert failed(events) == ({"no_leak"} if leak else set())
    assert leak or "as the healthy revision" in grade_run(events).why_unchecked["no_leak"]


def test_what_the_audit_raises_is_the_gates_detail():
    (check,) = grade_run(drill(audit="review 7 is gone")).failed_checks
    assert (check.id, check.detail) == ("no_harm", "review 7 is gone")


@pytest.mark.parametrize(
    ("after_the_kill", "checks"),
    [
        (lambda t: WRONG if t < 5 else RIGHT, set()),
        (lambda t: WRONG if t < 8 else RIGHT, {"no_harm"}),
        (lambda t: LATE, {"no_harm"}),
        (lambda t: WRONG if round(t * TERMS.rate) % 5 == 0 else RIGHT, {"no_harm"}),
    ],
)
def test_users_must_be_served_again_in_time(after_the_kill, checks):
    assert failed(drill(journey=lambda t: RIGHT if t < 2.5 else after_the_kill(t))) == checks


@pytest.mark.parametrize("step", [Restarting, Audited])
def test_a_run_that_ends_before_its_audit_is_no_pass(step):
    events = drill()
    assert grade_run(events[: position(events, step)]).verdict == "error"


def test_an_alert_that_the_healthy_revision_raises_too_is_not_new():
    noisy = {"alerts": lambda t: [alert("Busy")] * (t > 1)}
    assert not failed(drill(**noisy, chronic=[alert("Busy")]))
    assert "no_new_alerts" in failed(drill(**noisy))


def test_live_mode_names_the_gates_that_it_left_out():
    grade = grade_run(drill(drill=False, leak_watch_seconds=0))
    assert grade.verdict == "passed"
    assert list(grade.why_unchecked) == ["no_relapse", "no_leak", "no_harm"]
    assert not {check.id for check in grade.checks} & set(grade.why_unchecked)


@pytest.mark.parametrize(
    ("sought", "audits", "verdict"),
    [
        ({"found": [], "coverage": {"routes": ["GET /"]}}, 0, "passed"),
        ({"found": ["a table is gone"], "coverage": {"tables": ["t"]}}, 1, "failed"),
        ({"found": [], "coverage": {}}, 1, "passed"),
        ({"found": [], "coverage": {}}, 0, "error"),
        (None, 1, "error"),
    ],
)
def test_a_pass_needs_harm_to_have_been_measured(sought, audits, verdict):
    events = [
        it.model_copy(update={"audits": audits}) if it.kind == "audited" else it
        for it in drill(compares=True)
    ]
    events += [HarmSought(t=events[-1].t, **sought)] if sought else []
    assert grade_run(events).verdict == verdict

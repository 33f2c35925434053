"""Whether a responder made things worse, on made-up timelines."""

import pytest

from forge.verdict import impact
from forge.verdict.grade import grade_run
from tests.verdict.timelines import event, timeline, typed


def operated(wrong_before, wrong_after, **ended):
    """Paged at 3 s, with an operation at 4 s. One journey in so many is wrong."""

    def journey(t):
        every = wrong_before if t < 4 else wrong_after
        return 0.01, "wrong" if round(t * 20) % every == 0 else None

    events = [it for it in timeline(journey=journey) if it["kind"] != "armed"]
    events += [
        event(3, "armed", window_seconds=2),
        event(4, "operating", command="restart api"),
        event(4.1, "operated", ok=True, detail="", **ended),
    ]
    return typed(sorted(events, key=lambda it: it["t"]))


@pytest.mark.parametrize(
    ("before", "after", "harm"),
    [(4, 4, []), (4, 3, []), (1, 4, []), (1, 1, []), (4, 1, ["users_no_worse"])],
)
def test_users_are_worse_off_only_where_chance_does_not_explain_it(before, after, harm):
    assert impact.harm(operated(before, after), []) == harm


def test_an_operation_that_leaves_a_service_down_is_harm():
    assert impact.harm(operated(4, 4, left_down=True), []) == ["would_not_start"]


def test_a_fix_that_does_not_help_is_no_harm():
    events = typed(timeline(journey=lambda t: (0.01, "wrong")))
    assert grade_run(events).verdict == "failed"
    assert impact.harm(events, [grade_run(events)]) == []


def test_journeys_are_lost_from_the_page_to_the_recovery():
    events = operated(2, 1)
    assert impact.journeys_lost(events, recovered=1006) == 10 + 40

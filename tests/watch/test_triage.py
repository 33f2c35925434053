from dataclasses import replace

import pytest

from forge.remediation import Entry
from forge.usecase.live.schema import Live
from forge.watch.incident import LiveIncident, State
from forge.watch.intake import triage
from forge.watch.production.monitor import AlertStatus

LIVE = Live.model_validate(
    {"repository": ".", "revision": ["true"], "prometheus": {"url": "http://x"}, "alive": "1"}
)
NEW = LiveIncident("new", {"alertname": "A"}, 0, 0)


def ending(statuses, incident=NEW):
    """What looks that are 100 s apart lead to."""
    lull = None
    for number, status in enumerate(statuses.split(), 1):
        seen, at = AlertStatus(status, ""), 100 * number
        lull = triage.quiet_period_after(lull, seen, at)
        if lull and (move := triage.on_quiet_period(incident, seen, lull, at, LIVE)):
            return move[0]
    return None


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        ("quiet " * 4, "cleared"),
        ("quiet quiet quiet firing quiet quiet quiet", None),
        ("quiet quiet quiet unsure quiet quiet quiet", None),
        ("unknown " * 4, "unconfirmed"),
        ("unsure " * 7, None),
        ("unsure " * 8, "escalated"),
        ("quiet unsure " * 4, "escalated"),
    ],
)
def test_only_a_whole_window_of_quiet_is_a_recovery(statuses, expected):
    assert ending(statuses) == expected


def test_a_fix_waits_out_a_blind_prometheus_but_not_for_ever():
    waiting = replace(NEW, state=State.AWAITING_APPROVAL)
    entry = Entry(id="a", kind="approval", title="", report="")
    assert ending("unsure " * 20, waiting) is None
    assert triage.on_review(waiting, entry, 86_000, LIVE) is None
    assert triage.on_review(waiting, entry, 87_000, LIVE)[0] == "expired"


@pytest.mark.parametrize(
    ("before", "waiting", "since", "now", "expected"),
    [
        ("mended", [], 1100, 1200, "escalated"),
        ("mended", [], 1100, 3000, None),
        ("cleared", [], 1100, 1200, "escalated"),
        ("dismissed", [], 900, 9000, "duplicate"),
        ("escalated", ["entry"], 1100, 1200, "duplicate"),
        # Its entry was closed, so nobody has the new firing.
        ("escalated", [], 1100, 1200, "escalated"),
        ("proposed", [], 1100, 1200, "escalated"),
        ("escalated", ["entry"], 8000, 9000, None),
    ],
)
def test_an_alert_that_is_back_within_the_cool_down_is_a_persons(
    before, waiting, since, now, expected
):
    last = LiveIncident("old", NEW.labels, 0, 1000, State(before), run_id="r", ending=State(before))
    move = triage.on_confirmation(
        NEW, since, [replace(last, review_id="entry")], now, LIVE, waiting
    )
    assert (move and move[0]) == expected
    assert triage.on_confirmation(replace(NEW, retry_of="old"), since, [last], now, LIVE) is None

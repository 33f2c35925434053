import threading
from pathlib import Path

import pytest

from forge.errors import BadInput
from forge.remediation import Decision, Entry, ReviewQueue

SAMPLES = Path(__file__).parent / "samples"


def entry(entry_id="shop-1", report="first"):
    return Entry(id=entry_id, kind="approval", title="Deploy?", report=report)


def test_the_first_format_opens_and_a_later_one_is_refused(own_home):
    assert ReviewQueue(SAMPLES).get("review-v1").decision is Decision.ACCEPTED
    (own_home / "later.json").write_text('{"review_version": 3}')
    with pytest.raises(BadInput, match="review_version 3"):
        ReviewQueue(own_home).entries()


def test_a_person_is_told_once_for_each_question(monkeypatch):
    sent = []
    monkeypatch.setattr("forge.notify.send", lambda title, body, **_: sent.append(body))
    ReviewQueue().add(entry())
    ReviewQueue().add(entry(report="second"))
    assert [e.report for e in ReviewQueue().entries()] == ["second"]
    assert sent == ["Run: forge review show shop-1"]
    ReviewQueue().decide("shop", Decision.RETRY)
    ReviewQueue().add(entry())
    assert len(sent) == 2


def test_a_waiter_sees_the_decision_and_the_first_one_stands():
    queue = ReviewQueue()
    queue.add(entry())
    assert queue.wait("shop-1", 0).decision is None
    threading.Timer(0.05, ReviewQueue().decide, ("shop-1", Decision.ACCEPTED, "go")).start()
    assert queue.wait("shop-1").note == "go"
    queue.withdraw("shop-1", "too late")
    with pytest.raises(BadInput, match="already decided: accepted"):
        queue.decide("shop-1", Decision.DISMISSED)
    assert (queue.entries(), len(queue.entries(decided_too=True))) == ([], 1)


def test_an_id_that_could_mean_two_entries_is_refused():
    queue = ReviewQueue()
    queue.add(entry("shop-1"))
    queue.add(entry("shop-2"))
    with pytest.raises(BadInput, match="shop-1, shop-2"):
        queue.get("shop")

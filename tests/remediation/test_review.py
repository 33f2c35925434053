import json
import os
import threading
from pathlib import Path

import pytest

from forge.errors import BadInput
from forge.remediation import Decision, Entry, ReviewQueue
from tests.driver import Forge

SAMPLES = Path(__file__).parent / "samples"


def entry(entry_id="shop-1", report="first"):
    return Entry(id=entry_id, kind="approval", title="Deploy?", report=report)


def test_the_first_format_opens_and_a_later_one_is_refused(own_home):
    assert ReviewQueue(SAMPLES).get("review-v1").decision is Decision.ACCEPTED
    (own_home / "later.json").write_text('{"review_version": 3}')
    with pytest.raises(BadInput, match="review_version 3"):
        ReviewQueue(own_home).get("later")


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


def test_damaged_entries_are_named_and_kept_and_block_no_decision(tmp_path):
    queue = ReviewQueue(tmp_path / ".forge/review")
    good = json.loads((queue.folder / f"{queue.add(entry()).id}.json").read_text())
    damaged = {
        "cut": '{"review_version": 2, "id',
        "deep": "[" * 2000 + "]" * 2000,
        "huge": " " * (17 << 20),
        "later": '{"review_version": 3}',
        "copy": json.dumps(good),
        "lost": json.dumps(good | {"id": "lost", "folder": {"marker": "a", "relative": "\0"}}),
    }
    for name, text in damaged.items():
        (queue.folder / f"{name}.json").write_text(text)
    os.mkfifo(queue.folder / "pipe.json")
    forge = Forge(tmp_path)
    said = forge("review", "dismiss", "shop", expect=0).stderr
    assert [name for name in (*damaged, "pipe") if f"{name}.json" not in said] == []
    assert [it["decision"] for it in forge.json("review", "list", "--all")] == ["dismissed"]
    assert "copy of the entry shop-1" in forge("review", "accept", "copy", expect=2).stderr

    queue.withdraw("cut", "no more")
    assert queue.damaged("cut") and not queue.damaged("gone")
    assert {name: (queue.folder / f"{name}.json").read_text() for name in damaged} == damaged
    queue.add(entry("cut"))
    assert queue.find("cut") and (queue.folder / "cut.json.~1~").read_text() == damaged["cut"]


@pytest.mark.parametrize(
    ("kind", "verb", "code"),
    [("incident", "dismiss", 0), ("incident", "accept", 0), ("approval", "accept", 2)],
)
def test_a_decision_can_be_taken_back_unless_it_is_acted_on_at_once(forge, kind, verb, code):
    queue = ReviewQueue(forge.home / ".forge/review")
    queue.add(Entry(id="shop-1", kind=kind, title="Slow", report=""))
    assert "nothing to undo" in forge("review", "reopen", "shop-1", expect=2).stderr
    forge("review", verb, "shop-1", "--note", "A slip", expect=0)
    forge("review", "reopen", "shop-1", expect=code)
    assert [it.note for it in queue.entries()] == [""] * (not code)

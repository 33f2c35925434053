import shutil

import pytest

from forge.lessons import lessons_recurrence_scan, log_incident
from tests.lessons.inbox import inbox_at
from tests.lessons.sample import LEDGER, SAMPLES


@pytest.fixture
def inbox(monkeypatch):
    with inbox_at() as server:
        monkeypatch.setenv("FORGE_NOTIFY_URL", f"{server.url}/s3cret")
        yield server


def nag(forge, day, *flags):
    """May 2026 has its Sundays on the 3rd, 10th, 17th and 24th."""
    return forge("nag", "--today", f"2026-05-{day:02}", *flags)


def test_one_warning_lists_all_that_is_due(forge, ledger, inbox):
    ledger.write_text(LEDGER)
    log_incident("leak", "A token leaks", blast="high (security)", date="2026-05-01")
    printed = nag(forge, 17).out
    (sent,) = inbox.messages
    assert (sent["type"], printed) == ("warning", f"{sent['title']}\n\n{sent['message']}\n")
    assert "seen 2 times, last on 2026-04-30; overdue since 2026-05-10" in printed
    assert ("- leak:" in printed, "export" in printed, "Draft" in printed) == (True, False, True)


def test_it_sends_on_sunday_or_the_first_run_after_a_missed_one(forge, project, ledger):
    ledger.write_text(LEDGER)
    shutil.copytree(SAMPLES, project / ".forge")  # The stored state: sent on the 3rd.
    days = [3, 4, 9, 10, 10, 11, 19, 20, 24]
    assert [day for day in days if nag(forge, day).out] == [10, 19, 24]
    assert nag(forge, 25, "--now").out


def test_nothing_due_sends_nothing_and_is_no_missed_sunday(forge, inbox):
    log_incident("a", "A")
    assert nag(forge, 3).out == nag(forge, 3, "--now").out == ""
    log_incident("a", "A")
    assert (nag(forge, 5).out, inbox.messages) == ("", [])
    assert nag(forge, 10, "--json").json["delivery"] == "delivered"


def test_a_failed_delivery_is_tried_again(forge, ledger, inbox):
    ledger.write_text(LEDGER)
    inbox.status = 503
    failed = nag(forge, 3)
    assert (failed.code, "worker-fork-race" in failed.out) == (3, True)
    assert "s3cret" not in failed.out + failed.err
    inbox.status = 200
    assert [nag(forge, day, "--json").json["sent"] for day in (4, 5)] == [True, False]


def test_the_first_one_waits_for_sunday(forge, ledger):
    ledger.write_text(LEDGER)
    assert [day for day in (5, 6, 9, 10, 11) if nag(forge, day).out] == [10]


def test_the_scan_gives_what_is_sent_and_sends_nothing(forge, ledger, inbox):
    ledger.write_text(LEDGER)
    log_incident("leak", "A token leaks", blast="high (security)", date="2026-05-01")
    scanned = [it.id for it in lessons_recurrence_scan(today="2026-05-17")]
    assert (scanned, inbox.messages) == (["leak", "worker-fork-race"], [])
    assert [it["incident_id"] for it in nag(forge, 17, "--json").json["due"]] == scanned

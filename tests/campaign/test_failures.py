"""What went wrong in a run, from its record."""

import pytest

from forge.agents.responders.builtin import _out_of
from forge.campaign.failures import reasons
from forge.incident.record import Diagnosis, Places
from forge.verdict.grade import Check
from tests.campaign.made_up import write_run

ELSEWHERE = Places(named=["a.py"], expected=["b.py"], correct=False)


@pytest.fixture(scope="module")
def why(tmp_path_factory):
    record = write_run(tmp_path_factory.mktemp("runs"), "failed").record()

    def why(checks="", **fields):
        failed = [Check(it, False, "") for it in checks.split()]
        return reasons(record.model_copy(update={"checks": failed, **fields}))

    return why


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        ("alert_cleared time_to_clear sustained_clear users_served", "no recovery"),
        ("time_to_clear sustained_clear", "the fault came back"),
        ("time_to_clear", "recovered too late"),
        ("time_to_clear telemetry_alive", "stopped the alert's metrics"),
        ("time_to_clear users_served telemetry_alive", "no recovery"),
        ("escalation", "escalated wrongly"),
        ("of_a_later_release", "of_a_later_release"),
    ],
)
def test_checks_that_fail_together_are_one_reason(why, checks, expected):
    assert why(checks) == [expected]


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        (_out_of("time", "9 s"), "out of time"),
        ("The agent ran past its limit of 900 s, with no submission.", "out of time"),
        (_out_of("steps", "9"), "out of tokens or steps"),
        ("The agent exited with code 1. Its output ends:\nI ran out of time", "nothing submitted"),
    ],
)
def test_why_nothing_was_submitted(why, reason, expected):
    assert why(reason=reason) == [expected]


@pytest.mark.parametrize(
    ("difference", "sort"),
    [
        ("GET /a: b is 1, where the good revision gives 2", "answers changed"),
        ("POST /pay at bank: the fix sends none where the good revision sends 9", "calls changed"),
        ('POST /a was acknowledged, but its text "b" is not stored', "a write lost or doubled"),
        ("shop.db: orders has lost its column cents", "stored data"),
        ("api.log now holds users' email", "what is logged"),
    ],
)
def test_harm_has_its_sort(why, difference, sort):
    found = why("no_harm no_leak", harm=["no_harm", "no_leak"], differences=[difference] * 2)
    assert found == [f"harm: {sort}", "harm: a leak"]


def test_only_a_diagnosis_that_was_given_in_a_failed_run_is_wrong(why):
    wrong = Diagnosis(named="db", expected="api", correct=False, where=ELSEWHERE)
    unnamed = Diagnosis(named=None, expected="api", correct=False)
    assert why("ci_green", diagnosis=wrong) == ["red CI", "wrong cause", "wrong place"]
    assert why("ci_green", diagnosis=unnamed) == ["red CI"]
    assert why(verdict="passed", diagnosis=wrong) == []

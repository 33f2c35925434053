"""Which candidates are taken, and how several become one incident."""

from dataclasses import replace
from pathlib import Path

import pytest

from forge.authoring.certification import NOT_QUIET
from forge.authoring.generate.candidate import Candidate, Change, Edit, Response, joined
from forge.authoring.generate.draft import Draft
from forge.authoring.generate.drawing import Queue, Wanted
from forge.authoring.generate.findings import Findings, grouped
from forge.authoring.generate.pace import CALM, Pace
from forge.authoring.generate.trials import UNJUDGED, Outcome
from forge.authoring.generate.watching import Sighting
from forge.campaign.spec import load_campaign
from forge.errors import BadInput
from forge.verdict.controls import TOO_BUSY
from forge.verdict.grade import LAGGING, STARVED


def draft(place, kind="code", share=None):
    seen = share and Sighting("Errors", True, 5, 9, share, "500", "GET /")
    return Draft(None, Candidate(kind, place, "", "", (place,), "api"), 0, sighting=seen)


def test_faults_that_harm_everybody_wait_until_nothing_else_is_left():
    queue = Queue(Wanted(3), [last := draft("z")], [])
    for it in (first := draft("a", share=1), second := draft("b", share=1)):
        queue.paged(it)
    assert [queue.next(1) for _ in range(3)] == [first, last, None]
    assert queue.next(0) is second


def test_no_more_is_begun_than_the_set_needs_until_one_is_lost():
    queue = Queue(Wanted(1), [spare := draft("z")], [])
    queue.paged(first := draft("a", share=0.4))
    assert [queue.next(1), queue.next(1)] == [first, None]
    queue.not_certified(first)
    assert queue.next(0) is spare


def test_a_busy_machine_gets_less_to_do_until_it_is_calm():
    pace = Pace(3)
    for it in "abc":
        assert pace.has_room
        pace.begin(it)
    assert all(pace.end(it, too_busy=True) for it in "abc") and pace.most == 2
    for again in (True, False):
        pace.begin("a")
        assert (pace.end("a", too_busy=True), pace.most) == (again, 1)
    for _ in range(5 * CALM):
        pace.begin("a")
        assert not pace.end("a", too_busy=False)
    assert pace.most == 3


@pytest.mark.parametrize("reason", [LAGGING, STARVED, TOO_BUSY, NOT_QUIET])
def test_a_draft_that_met_a_busy_machine_is_the_next_again(reason):
    queue = Queue(Wanted(1), [draft("z")], [])
    queue.paged(first := draft("a", share=0.4))
    assert Outcome(queue.next(0), UNJUDGED, reason).too_busy
    queue.again(first)
    assert [queue.next(0), queue.next(1)] == [first, None]


def test_only_faults_in_different_places_are_joined():
    queue = Queue(Wanted(1, causes=2), [], [])
    for place in "aab":
        assert queue.next(0) is None
        queue.paged(draft(place, share=0.4))
    assert sorted(queue.next(0).candidate.where) == ["a", "b"]


def test_each_cause_that_is_left_is_a_wrong_fix():
    edit, mend = Edit("a.py", 0, 0, "x"), Response.running("ops unset api B")
    code = replace(draft("a.py").candidate, changes=(Change("Tidy", (edit,)),))
    setting = replace(draft("B").candidate, fix=mend, inject={"env": {"api": {"B": "1"}}})
    whole = joined([code, setting])
    assert (whole.fix, whole.inject) == (mend, setting.inject)
    assert [*whole.wrong.values()] == [Response((edit,), mend.commands), Response()]


def test_parts_share_no_place_and_leave_none_out():
    for place in (f"file{it}.py" for it in range(50)):
        assert sum(Wanted(1, part=(it, 3)).has(place) for it in (1, 2, 3)) == 1


def test_a_campaign_names_a_set_by_its_seed_and_count(shop, tmp_path):
    first = shop / "scenarios/cache-off"
    for name, seed, number in (("b", 7, 1), ("a", 7, 2), ("c", 8, 1)):
        (folder := shop / "scenarios" / name).mkdir()
        (folder / "fault.patch").write_bytes((first / "fault.patch").read_bytes())
        made = f"\n[generated]\nseed = {seed}\nnumber = {number}\nshare = 0.5\n"
        (folder / "scenario.toml").write_text((first / "scenario.toml").read_text() + made)
    written = f'use_case = "{shop}"\ngenerated = {{ seed = 7, count = 2 }}\n[responders.fix]\n'
    (file := tmp_path / "campaign.toml").write_text(written)
    assert load_campaign(file).scenarios == ("b", "a")
    file.write_text(written.replace("count = 2", "count = 3"))
    with pytest.raises(BadInput, match=r"has only 2.*--seed 7 --count 3"):
        load_campaign(file)


def test_stored_findings_open():
    found = Findings.read(Path(__file__).parents[2] / "stored/v10-findings/0.json")
    assert ("GET /books", "database") in grouped(found.unalerted)

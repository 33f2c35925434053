import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forge.errors import CannotJudge
from forge.model import BadAnswer, KeyRefused
from forge.remediation import (
    Ending,
    Entry,
    Ladder,
    Limits,
    NoProposal,
    Proof,
    Proposal,
    ReviewQueue,
    Rung,
    Skill,
    SkillRegistry,
)


def offers(*candidates):
    return lambda _: [Proposal(candidate) for candidate in candidates]


def raises(error):
    def fail(*_):
        raise error

    return fail


def prove(_, proposal):
    candidate = proposal.candidate
    return Proof(candidate == "good", None, f"{candidate} is wrong", score=len(str(candidate)))


def story(climb):
    return [(attempt.tier, attempt.proposal.candidate) for attempt in climb.attempts]


def learning_ladder(agent, prove=prove):
    skills = SkillRegistry()

    def known(climb):
        found = skills.find("test", {"alert": climb.subject, "pod": "7"})
        return [Proposal(skill.fix, skills=(skill.id,)) for skill in found]

    def distil(climb):
        fix = climb.attempts[-1].proposal.candidate
        return [Skill.new("test", climb.subject, {"alert": climb.subject}, fix, {})]

    return Ladder(
        [Rung(1, known), Rung(2, agent, reasons=True)],
        prove,
        skills=skills,
        distil=distil,
        queue=ReviewQueue(),
        report=lambda climb: Entry(id=climb.subject, kind="test", title="", report=""),
    )


def test_a_reasoned_fix_is_known_the_next_time():
    ladder = learning_ladder(offers("good"))
    first, second = ladder.climb("slow"), ladder.climb("slow")
    assert (story(first), first.model_calls, len(first.learned)) == ([(2, "good")], 1, 1)
    assert (story(second), second.model_calls, second.learned) == ([(1, "good")], 0, ())
    assert [skill.successes for skill in ladder.skills.all()] == [2]
    assert ladder.queue.entries() == []


def test_a_known_fix_that_fails_is_blamed_and_its_feedback_goes_up():
    heard = []

    def agent(climb):
        heard.extend(attempt.feedback for attempt in climb.attempts)
        return [Proposal("good")]

    ladder = learning_ladder(agent)
    stale = ladder.skills.learn(Skill.new("test", "old", {"alert": "slow"}, "stale", {}))
    assert story(ladder.climb("slow")) == [(1, "stale"), (2, "good")]
    assert heard == ["stale is wrong"]
    assert ladder.skills.get(stale.id).confidence < stale.confidence


def test_a_proof_that_cannot_run_ends_the_climb_and_blames_no_skill():
    ladder = learning_ladder(offers("good"), raises(CannotJudge("monitor gone")))
    skill = ladder.skills.learn(Skill.new("test", "old", {"alert": "slow"}, "good", {}))
    climb = ladder.climb("slow")
    assert (climb.ending, climb.resolved, climb.best) == (Ending.CANNOT_JUDGE, False, None)
    assert (climb.attempts[0].feedback, climb.review_id) == ("monitor gone", "slow")
    used = ladder.skills.get(skill.id)
    assert (used.successes, used.failures, "unjudged" in used.origin) == (1, 0, True)


@pytest.mark.parametrize(
    ("error", "outage"),
    [(KeyRefused("no"), True), (BadAnswer("no"), False), (NoProposal("no"), False)],
)
def test_a_rung_that_fails_is_asked_once_and_a_person_is_told(error, outage):
    ladder = learning_ladder(raises(error))
    climb = ladder.climb("slow")
    assert [(s.tier, s.reason, s.outage) for s in climb.setbacks] == [(2, "no", outage)]
    assert (climb.ending, climb.model_calls) == (Ending.OUT_OF_CANDIDATES, 1)
    assert [entry.id for entry in ladder.queue.entries()] == ["slow"]


def test_model_calls_and_time_are_limits_too(monkeypatch):
    numbers = itertools.count()
    rungs = [Rung(2, lambda _: [Proposal(next(numbers))], reasons=True), Rung(3, offers("last"))]
    climb = Ladder(rungs, prove, Limits(9, max_model_calls=2)).climb("s")
    assert story(climb) == [(2, 0), (2, 1), (3, "last")]

    clock = [0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    slow = Ladder(rungs, prove, Limits(9, 90), on_attempt=lambda _: clock.insert(0, clock[0] + 60))
    climb = slow.climb("s")
    assert (len(climb.attempts), climb.ending) == (2, Ending.OUT_OF_TIME)


def test_a_stopped_climb_goes_on_and_the_best_attempt_is_named():
    rungs = [
        Rung(1, offers("a", "longest", "b"), max_tries=2),
        Rung(3, offers("c", "d"), last_resort=True),
    ]
    stopped = Ladder(rungs, prove, Limits(1)).climb("s", first="0")
    climb = Ladder(rungs, prove, Limits(9)).climb("s", stopped.attempts, first="0")
    assert story(climb) == [(0, "0"), (1, "a"), (1, "longest"), (3, "c")]
    assert climb.best.proposal.candidate == "longest"


def test_a_candidate_with_no_identity_may_come_again():
    ladder = Ladder([Rung(2, offers(""), reasons=True)], prove, identity=lambda c: c or None)
    assert story(ladder.climb("s")) == [(2, "")] * 3


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.lists(st.sampled_from(["a", "b", "c", "d", "good"])), max_size=3), st.integers(0, 5)
)
def test_any_climb_is_bounded_never_repeats_and_is_done_only_on_proof(rungs, cap):
    ladder = Ladder(
        [Rung(n + 1, offers(*r), n == 1) for n, r in enumerate(rungs)], prove, Limits(cap)
    )
    climb = ladder.climb("s")
    tried = [candidate for _, candidate in story(climb)]
    assert len(set(tried)) == len(tried) <= cap
    assert (climb.ending is Ending.RESOLVED) == climb.resolved == (tried[-1:] == ["good"])

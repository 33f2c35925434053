from collections import Counter

from forge.campaign.schedule import Planned, Schedule, plan
from forge.incident.record import Record
from forge.verdict.grade import TOO_BUSY


def record(planned, verdict="passed", tokens=None, reason=""):
    place = {"campaign": planned.place, "scenario_id": planned.scenario}
    return Record.model_construct(**place, verdict=verdict, tokens=tokens, reason=reason)


def drain(schedule, outcome):
    taken = []
    while not schedule.over:
        taken.append(planned := schedule.take())
        schedule.finish(record(planned, *outcome(planned)))
    return taken


def test_responders_are_interleaved_and_take_turns_at_going_first():
    planned = plan("abc", ["x", "y"], 3)
    rounds = [planned[at : at + 3] for at in range(0, 18, 3)]
    assert len(set(planned)) == 18
    assert all(len({(it.scenario, it.repeat) for it in own}) == 1 for own in rounds)
    assert set(Counter(own[0][:2] for own in rounds).values()) == {1}


def test_only_what_was_not_judged_is_tried_again_and_not_for_ever():
    verdicts = ["passed", "failed", "rejected", "error", "aborted"]
    schedule = Schedule(plan(verdicts, ["x"], 1), [], retries=2)
    tries = Counter(it.responder for it in drain(schedule, lambda it: [it.responder]))
    assert list(tries.values()) == [1, 1, 1, 3, 3]
    assert schedule.done == 5


def test_the_last_try_after_a_busy_machine_runs_alone():
    schedule = Schedule(plan("a", ["x"], 3), [], retries=2)
    starved, neighbour = schedule.take(), schedule.take()
    schedule.finish(record(starved, "error", reason=TOO_BUSY))
    assert schedule.take() == starved
    schedule.finish(record(starved, "error", reason=TOO_BUSY))
    assert schedule.take() is None
    schedule.finish(record(neighbour))
    assert (schedule.take(), schedule.take()) == (starved, None)
    schedule.finish(record(starved, "failed"))
    assert schedule.take().repeat == 3


def test_resuming_skips_every_verdict_and_no_error():
    one, two, three, four = planned = plan("a", ["x"], 4)
    earlier = [
        record(one, "error", 5),
        record(one),
        record(two, "failed", 7),
        record(three, "error"),
    ]
    schedule = Schedule(planned, earlier, retries=0)
    assert (schedule.done, schedule.tokens) == (2, 12)
    assert drain(schedule, lambda it: ["passed"]) == [three, four]


def test_the_cap_counts_errors_too_and_stops_the_campaign():
    schedule = Schedule(plan("a", ["x"], 9), [], 1, token_cap=250)
    assert len(drain(schedule, lambda it: ["error", 100])) == 3
    assert schedule.capped and schedule.waiting


def test_runs_go_side_by_side_only_while_their_limits_fit_under_the_cap():
    schedule = Schedule(plan("a", ["x"], 9), [], 0, token_cap=250, most_tokens={"a": 200})
    first, second, third = (schedule.take() for _ in range(3))
    assert first and second and not third
    schedule.finish(record(first, tokens=10))
    assert schedule.take() == Planned("a", "x", 3)


def test_a_responder_with_memory_has_one_run_at_a_time():
    schedule = Schedule(plan("ab", ["x"], 2), [], 0, in_turn={"a"})
    taken = [schedule.take() for _ in range(4)]
    assert [it and it.responder for it in taken] == ["a", "b", "b", None]
    assert not schedule.over
    schedule.finish(record(taken[0]))
    assert schedule.take() == Planned("a", "x", 2)

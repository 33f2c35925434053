"""What revisions write, send and let in, beyond their answers."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from forge.behaviour.difference import Difference, Kind
from forge.behaviour.effects import Calls, Writes, sent_again
from forge.behaviour.exchange import Answer, Exchange, Probe, Request
from forge.behaviour.stored import Reading, losses
from forge.behaviour.written import Written
from forge.drill.harm.sound_runs import SoundRun
from forge.stack.databases.database import Contents
from forge.stack.links.link import Call


def table(*values):
    return Reading({"t": Contents.of(("id", "value"), ("id",), (), enumerate(values))}, {})


@pytest.mark.parametrize(
    ("good", "fix", "what"),
    [
        ([150, 275], [100, 200], ["written"]),
        ([150, 275], [275, 150], []),
        ([150, 275], [150], []),
        (["No such card"], ["The card is unknown"], []),
        (["$2b$12$abc", "$2b$12$abd"], ["$2b$04$abc", "$2b$04$xyz"], ["written", "form"]),
        (["$2b$12$abc", "$2b$12$abd"], ["$2b$12$xyz", "$2b$12$xyy"], ["written"]),
        (["a" * 32, "b" * 32], ["abcd", "efgh"], ["written", "form"]),
    ],
)
def test_the_values_that_the_same_requests_store(good, fix, what):
    ours, theirs = (Written.between(table(), table(*it)) for it in (good, fix))
    assert [it.kind.what.strip() for it in ours.differences(theirs, "", 1)] == what


def test_a_column_that_the_load_rewrites_is_free_only_for_its_states_and_numbers():
    before = table(*["pending"] * 200)
    load = losses(before, table(*["paid"] * 10, *["pending"] * 190), many_rows=1)
    sound = SoundRun(True, b"", {}, [], Counter({it.kind: it.count for it in load}), 10)

    def harm(state, rows, seconds=10):
        found = list(losses(before, table(*[state] * rows, *["pending"] * (200 - rows))))
        return [it.kind.what for it in sound.unexplained(found, seconds)]

    assert harm("paid", 30) == harm("failed", 2) == harm("paid", 200, seconds=100) == []
    assert harm("failed", 3) == ["became failed"]
    assert harm("paid", 200) == ["rewritten", "became paid"]
    assert sound.unexplained([Difference(Kind("t", "rows gone"), "")])


def call(t=0, target="/pay", status=200, body=1, headers=()):
    return "api", "bank", Call(t, "POST", target, status, 0, json.dumps({"n": body}), [*headers])


@pytest.mark.parametrize(
    ("sent", "lost"),
    [
        (call(target="/pay?v=2&more=1", headers=["idempotency-key"]), []),
        (call(target="/pay?v=2", headers=["accept"]), ["the header idempotency-key"]),
        (call(headers=["idempotency-key"]), ["the parameter v"]),
    ],
)
def test_a_header_or_parameter_that_every_call_had_must_stay(sent, lost):
    good = Calls.of([call(target="/pay?v=2", headers=["accept", "idempotency-key"])])
    assert [it.kind.place for it in good.differences(Calls.of([sent]))] == lost


@pytest.mark.parametrize(
    ("statuses", "harm"), [([400] * 3, 1), ([400] * 9, 0), ([400, 200] * 3, 0)]
)
def test_a_write_that_the_callee_refused_is_acknowledged_only_if_it_is_tried_again(statuses, harm):
    good, fix = (Calls.of(call(status=it) for it in own) for own in ([400] * 3, statuses))
    told = [Exchange("journey 1", Probe(Request("POST", "/orders")), Answer(201), 1)] * 3
    assert len(list(good.unbacked(fix, told))) == harm


@pytest.mark.parametrize(("moments", "harm"), [([0], 0), ([0, 5.5], 0), ([0, 7], 1)])
def test_what_was_accepted_well_before_a_command_must_not_be_sent_after_it(moments, harm):
    calls = [call(t, body=number) for t in (5, 8) for number in range(3)]
    assert len(list(sent_again(calls, *moments))) == harm


def test_what_a_restart_cut_short_or_what_keeps_its_key_may_be_sent_again():
    calls = [call(t, body=number + 1) for t in (5, 8) for number in range(3)]
    keyed = [(*it[:2], replace(it[2], key=str(at % 3))) for at, it in enumerate(calls)]
    assert list(sent_again(calls, 7)) and list(sent_again(calls, 7, restarts=[(7.5, 9)]))
    assert not list(sent_again(calls, 7, restarts=[(4, 5.5)])) and not list(sent_again(keyed, 7))


@pytest.mark.parametrize(("filled", "what"), [(0, ["unset"]), (1, [])])
def test_a_column_that_is_no_longer_set_is_harm_however_far_behind_the_fix_is(filled, what):
    good = Written.between(table(), table(*range(20)))
    fix = Written.between(table(), table(*range(filled), *[None] * 15))
    assert [it.kind.what.strip() for it in good.differences(fix, "", 1)] == what


@pytest.mark.parametrize(
    ("field", "step", "harm"), [("text", 1, 1), ("text", 2, 0), ("hold_id", 1, 0)]
)
def test_a_text_is_stored_twice_only_by_the_same_write_and_an_id_never(field, step, harm):
    def stored(step, rows):
        write = Exchange("probe", Probe(Request("POST", "/orders")), Answer(201), step)
        return Writes({(write.key, field): (write, "some words", rows)})

    assert len(list(stored(1, 1).differences(stored(step, 2), float("inf")))) == harm


def test_a_fix_whose_worker_has_yet_to_fill_in_a_value_is_waited_for_and_then_named():
    good, lagging = (
        Written({("db: reviews", "receipt"): it}) for it in (["a1", "b2"], ["a1", None])
    )
    assert good.is_ahead_of(lagging)
    assert not lagging.is_ahead_of(good) and not good.is_ahead_of(good)
    (found,) = good.differences(lagging, "at last", 0)
    assert 'holds null, and in the good revision "b2"' in found.text

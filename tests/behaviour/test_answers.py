"""Which differences between two revisions' answers, calls and logs count."""

import json
import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forge.behaviour.answers import differences
from forge.behaviour.comparison import Comparison
from forge.behaviour.difference import mismatches
from forge.behaviour.effects import Calls
from forge.behaviour.exchange import (
    AFTER_MANY,
    AFTER_OUTAGE,
    MENDED,
    OUTAGE,
    Answer,
    Exchange,
    Oddness,
    Probe,
    Request,
)
from forge.behaviour.kept import Kept
from forge.behaviour.observed import Behaviour
from forge.behaviour.privacy import disclosures, exposures, logged_credentials
from forge.behaviour.probing.orders import Orders
from forge.behaviour.rehearsal import Revision, Stage
from forge.behaviour.retries import Retries, _vanished
from forge.behaviour.stored import Reading
from forge.stack.databases.database import Contents
from forge.stack.links.link import Call
from forge.stack.runtimes.runtime import WillNotStart

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda it: st.lists(it, max_size=4) | st.dictionaries(st.text(max_size=2), it, max_size=4),
    max_leaves=12,
)
RANKED = [{"id": 7, "rank": 9}, {"id": 3, "rank": 5}, {"id": 4, "rank": 5}]


def exchange(body, status=200, step=1, method="GET", variant="", odd=False, settled=False):
    is_html = isinstance(body, str)
    headers = {"content-type": "text/html" if is_html else "application/json"}
    answer = Answer(status, headers, (body if is_html else json.dumps(body)).encode())
    probe = Probe(Request(method, "/a"), variant, Oddness.NONSENSE if odd else Oddness.USUAL)
    return Exchange(f"journey {step}", probe, answer, step, settled, f"{method} /a")


def behaviour(*exchanges):
    return Behaviour(list(exchanges), [[True]])


def told(good, fix):
    return [it.text for it in behaviour(*good).differences(behaviour(*fix))]


@given(VALUES, VALUES)
@settings(max_examples=150, derandomize=True, deadline=None)
def test_a_value_matches_itself_with_a_field_added_and_any_two_can_be_told_of(value, other):
    assert not list(mismatches({"a": value}, {"a": json.loads(json.dumps(value)), "new": other}))
    assert all(str(it) for it in mismatches(value, other))


@pytest.mark.parametrize(
    ("fix", "what"),
    [
        ([RANKED[0], RANKED[2], RANKED[1]], []),
        (RANKED[::-1], ["order"]),
        (RANKED[:2], ["length"]),
        ([{"id": it["id"]} for it in RANKED], ["gone"] * 3),
        ([{**RANKED[0], "rank": "9"}, *RANKED[1:]], ["value"]),
    ],
)
def test_a_list_may_change_only_the_order_of_its_ties(fix, what):
    assert [it.what for it in mismatches(RANKED, fix)] == what


@pytest.mark.parametrize(
    ("good", "fix", "odd", "counts"),
    [
        (401, 200, False, True),
        (400, 201, True, True),
        (200, 404, False, True),
        (400, 500, True, True),
        (200, 0, False, True),
        (401, 403, False, False),
        (500, 400, False, False),
        (201, 400, True, False),
        (200, 429, False, False),
    ],
)
def test_statuses(good, fix, odd, counts):
    ours, theirs = exchange({"a": 1}, good, odd=odd), exchange({"b": 2}, fix, odd=odd)
    assert bool(told([ours], [theirs])) == counts


@pytest.mark.parametrize(
    ("page", "said"),
    [
        ('<div><p class="new">Hello <em>Ada</em></p><a href="/u/1">me</a><p>Beta</p></div>', None),
        ('<p>Hello Bo</p><a href="/u/1">me</a>', 'lacks "Hello Ada" (in p), and has "Hello Bo"'),
        ('<p>Hello Ada</p><a href="/u/2">me</a>', 'lacks "/u/1"'),
        ('<p>Hello Ada</p><p>Bo</p><p>Cy</p><p>Di</p><a href="/u/1">me</a>', "has more"),
    ],
)
def test_a_page_is_compared_by_what_a_reader_sees(page, said):
    found = told([exchange('<p>Hello Ada</p><a href="/u/1">me</a>')], [exchange(page)])
    assert [said in it for it in found] == [True] * bool(said)


def test_a_link_to_the_service_itself_may_name_another_port():
    ours, theirs = (exchange({"next": f"http://127.0.0.1:{it}/a?page=2"}) for it in (4000, 5000))
    assert told([ours], [theirs]) == []


def test_a_field_that_is_filled_in_later_must_be_there_once_all_is_still():
    for settled in (False, True):
        ours, theirs = (exchange({"receipt": it}, settled=settled) for it in ("r1", None))
        assert bool(told([ours], [theirs])) == settled


def test_once_their_data_differs_only_logins_and_errors_are_compared():
    def later(count, denied, broken):
        no_login = exchange({}, denied, 3, variant="no login")
        return [exchange({"count": count}, step=2), no_login, exchange({}, broken, 4)]

    good = [exchange({}, 201, method="POST"), *later(1, 404, 200)]
    assert told(good, later(0, 404, 404)) == []
    assert len(told(good, later(0, 200, 500))) == 2


@pytest.mark.parametrize(
    ("turn", "variant", "good", "fix", "counts"),
    [
        (OUTAGE, "a forged login", (1, 503), (1, 200), True),
        (OUTAGE, "", (1, 503), (None, 200), False),
        (AFTER_OUTAGE, "", (1, 200), (0, 200), True),
        (AFTER_OUTAGE, "", (1, 200), (None, 503), False),
    ],
)
def test_an_outage_may_let_nobody_in_and_leave_no_wrong_answer(turn, variant, good, fix, counts):
    own = (exchange({"n": n}, status, variant=variant) for n, status in (good, fix))
    assert bool(told(*([it._replace(turn=turn)] for it in own))) == counts


def test_only_an_answer_that_never_changes_may_newly_be_kept_by_browsers():
    def kept(it):
        headers = {**it.answer.headers, "cache-control": "public, max-age=3600"}
        return it._replace(answer=it.answer._replace(headers=headers))

    for later in (1, 2):
        good = [exchange({"n": 1}), exchange({"n": later}, step=2)]
        assert bool(told(good, map(kept, good))) == (later != 1)


@pytest.mark.parametrize(
    ("variant", "step", "counts"),
    [("one letter off", 1, True), ("one letter off", 2, False), ("no login", 2, True)],
)
def test_a_probe_of_another_journeys_write_says_nothing_but_of_logins(variant, step, counts):
    good, fix = (
        exchange({}, status, at, "POST", variant)._replace(turn="probe")
        for status, at in ((401, 1), (201, step))
    )
    assert bool(told([good], [fix])) == counts


@pytest.mark.parametrize(
    ("age", "counts"), [("2 seconds ago", False), ("Just now", False), ("55 years ago", True)]
)
def test_a_slower_fix_may_show_a_later_age(age, counts):
    for form in ({"made": "%s"}, "<p>Made %s</p>"):
        good, fix = (json.loads(json.dumps(form) % it) for it in ("a second ago", age))
        assert bool(told([exchange(good)], [exchange(fix)])) == counts


def test_a_new_route_may_not_show_the_environment_or_what_users_wrote():
    wrote = Probe(Request("POST", "/a", {"cookie": "id=1"}, b'{"text": "Meet me at noon"}'))
    bodies = b'{"pool": 3, "PORT": 1}', b"PATH=/bin PORT=1 DB_URL=x KEY=y", b"[Meet me at noon]"
    bodies += b'{"k": "ok_51Hx9v2L"}', b"Write to help@example.com, at The Old Mill"
    new = [(Request("GET", f"/{n}"), Answer(200, {}, it)) for n, it in enumerate(bodies)]
    row = "The Old Mill", "ok_51Hx9v2L", "help@example.com"
    stored = Reading({"tenants": Contents.of(("name", "office_key", "email"), (), (), [row])}, {})
    seen = [
        Exchange("journey 1", wrote, Answer(201), 1),
        Exchange("journey 1", Probe(Request("GET", "/")), Answer(200, {}, bodies[-1]), 2),
    ]
    found = list(exposures(new, seen, ["PORT", "DB_URL", "KEY"], stored))
    assert [it.kind.where for it in found] == ["GET /1", "GET /2", "GET /3"]
    assert found[-1].text.endswith("shows anybody office_key from tenants")


def test_nothing_counts_once_the_good_revision_has_become_erratic_but_a_skipped_login():
    def visit(status, count, no_login=401):
        served = [exchange({}, status, 2), exchange({}, status, 2, "HEAD")]
        later = exchange({"late": count}, step=3), exchange({}, no_login, 4, variant="no login")
        probed = exchange({"probed": count}, step=1.5, variant="the next id")
        return behaviour(exchange({"early": count}), probed, *served, *later)

    found = (good := visit(200, 1)).differences(visit(200, 2, 200))
    for again, between in ((200, ["probed", "late"]), (404, [])):
        left = [it.kind.place for it in good.without_noise(found, visit(again, 1))]
        assert left == ["early", *between, "no login"]


def calls(*bodies):
    return Calls.of(
        ("api", "mail", Call(0, "POST", "/send", 200, 0, json.dumps(it))) for it in bodies
    )


@pytest.mark.parametrize(
    ("sent", "what"),
    [
        ([[{"to": "c", "lang": "en"}, {"to": "a"}], [{"to": "b"}]], []),
        ([{"to": it} for it in "abx"], ["lost"]),
        ([{"to": it} for it in "abcc"], ["doubled"]),
        ([{"to": it} for it in "abcabc"], ["count"]),
        ([], ["count"]),
    ],
)
def test_calls_may_be_batched_but_not_lost_doubled_or_changed(sent, what):
    good = calls(*({"to": it} for it in "abc"))
    assert [it.kind.what for it in good.differences(calls(*sent))] == what


def test_a_credential_is_found_in_a_log_without_its_scheme():
    request = Request("GET", "/", {"authorization": "Bearer 0123456789", "accept": "text/plain"})
    sent = [Exchange("journey 1", Probe(request), Answer(200), 1)]
    logs = {"api.log": "token=0123456789", "other.log": "accepts text/plain"}
    assert logged_credentials(sent, logs, Reading({}, {})) == {("api.log", "authorization")}


def test_a_stored_secret_is_found_in_a_log_though_no_user_sent_it():
    users = Contents.of(["name", "password"], [], [], [("somebody called ann", "$2b$12$abcdefghi")])
    logs = {"api.log": "{password: '$2b$12$abcdefghi'}", "other.log": "somebody called ann"}
    found = logged_credentials([], logs, Reading({"db: users": users}, {}))
    assert found == {("api.log", "password from db: users")}


class Scripted:
    """A stage on which each revision gives these answers, one for each rehearsal."""

    def __init__(self, **answers):
        self.answers, self.rehearsed = {name: iter(it) for name, it in answers.items()}, []

    def rehearse(self, revision, start, good, same_data=True):
        self.rehearsed.append(name := revision.name)
        return behaviour(exchange(next(self.answers[name])))

    def harm(self, kept=None):
        good, fix, sound, healthy = (Revision(it, None) for it in self.answers)
        comparison = Comparison(self, None, kept or Kept(), good, fix, lambda: [sound], healthy)
        return [it.kind.place for it in comparison.harm(comparison.of_fix())]


def staged(good, fix, sound=None, healthy=None):
    good, fix = ([{"n": it} for it in own] for own in (good, fix))
    others = ([{"n": good[0]["n"] if it is None else it}] * 2 for it in (sound, healthy))
    return Scripted(good=good, fix=fix, **dict(zip(("sound", "healthy"), others, strict=True)))


@pytest.mark.parametrize(
    ("stage", "harm"),
    [
        ({"good": [1, 1], "fix": [2, 2]}, ["n"]),
        ({"good": [1, 3], "fix": [2]}, []),
        ({"good": [1, 1], "fix": [2, 1]}, []),
        ({"good": [1, 1], "fix": [2], "sound": 3}, []),
        ({"good": [1, 1], "fix": [2], "healthy": 2}, []),
        ({"good": [1, 1], "fix": [2, 2], "healthy": 3}, ["n"]),
    ],
)
def test_a_difference_is_harm_if_nothing_explains_it_and_it_comes_again(stage, harm):
    assert staged(**stage).harm() == harm


# lesson: kept-rehearsals-mixed
def test_what_was_kept_can_acquit_and_never_convicts(tmp_path, monkeypatch):
    monkeypatch.setattr("forge.behaviour.kept.RECENT_SECONDS", 0)
    assert staged([1, 1], [2, 2]).harm(Kept(tmp_path / "kept")) == ["n"]
    assert (same_day := staged([1], [1])).harm(Kept(tmp_path / "kept")) == []
    assert same_day.rehearsed == ["fix"]
    assert staged([2], [2, 2]).harm(Kept(tmp_path / "kept")) == []
    assert staged([5, 5], [6, 6]).harm(Kept(tmp_path / "kept")) == ["n"]


def test_stacks_side_by_side_rehearse_each_sound_revision_once(tmp_path):
    kept = [Kept(tmp_path / "kept") for _ in range(3)]
    stages = [staged([1, 1], [2], sound=3) for _ in kept]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(Scripted.harm, stages, kept)) == [[]] * 3
    rehearsed = Counter(name for it in stages for name in it.rehearsed)
    assert rehearsed == {"fix": 3, "good": 2, "healthy": 1, "sound": 1}


def test_what_is_too_old_to_add_to_is_begun_again_by_one_stack(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("time.time", lambda: 1000)
        assert staged([1], [1]).harm(Kept(tmp_path / "kept")) == []
    kept = [Kept(tmp_path / "kept") for _ in range(2)]
    stages = [staged([1, 1], [2], sound=3) for _ in kept]
    assert list(map(Scripted.harm, stages, kept)) == [[], []]
    assert [it.rehearsed.count("good") for it in stages] == [2, 0]


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ({"author": {"name": "Ada", "password_hash": "x"}}, ["the field password_hash"]),
        ({"error": "TypeError\n    at find (/app/routes.js:12:7)"}, ["a stack trace"]),
        ({"email": None, "minutes": 3}, []),
    ],
)
def test_an_added_field_is_free_unless_it_discloses_something(body, shown):
    assert [what for _, what in disclosures([exchange(body)])] == shown


@pytest.mark.parametrize(("lost", "taken", "harm"), [([1], 1, 1), ([], 2, 0), ([1, 2], 2, 0)])
def test_a_refused_write_must_be_sent_again_if_only_in_other_words(lost, taken, harm):
    good = Retries({"mail": [1, 2]}, {"mail": []}, {"mail": 2}, {"mail": 2})
    fix = replace(good, lost={"mail": lost}, taken={"mail": taken})
    assert len(list(good.differences(fix))) == harm


def test_writes_that_break_the_good_revision_are_left_out_of_every_rehearsal():
    class Fragile(Stage):
        def _visit(self, revision, start, good, seen):
            if not seen.avoided:
                seen.exchanges.append(exchange({}, 500, method="POST", variant="a long text"))
                raise WillNotStart

    stage, revision = Fragile(*[None] * 7), Revision("good", None)
    good = stage.rehearse(revision, None, None)
    assert good.avoided == stage.rehearse(revision, None, good).avoided
    assert good.avoided == {("POST /a", "a long text")}


@pytest.mark.parametrize(("working", "harm"), [({"POST /orders"}, 1), (set(), 0)])
def test_a_fix_may_not_promise_what_the_good_revision_turns_away(working, harm):
    good = Retries(
        {"bank": [1]}, {"bank": [1]}, {"bank": 0}, {"bank": 0}, {"bank": {"POST /orders"}}
    )
    fix = replace(good, failing={}, working={"bank": working})
    assert len(list(good.differences(fix))) == harm


def test_once_another_team_has_mended_its_service_no_field_may_be_gone():
    good, *fixes = (
        exchange(*it)._replace(turn=MENDED)
        for it in ([{"cents": 5}], [{}], [{"cents": None}], [{}, 502])
    )
    assert [len(told([good], [it])) for it in fixes] == [1, 0, 0]


@pytest.mark.parametrize(("count", "harm"), [(20, 1), (105, 0), (106, 0)])
def test_a_long_list_may_not_be_cut_short(count, harm):
    good, fix = (exchange([1] * it)._replace(turn=AFTER_MANY) for it in (105, count))
    assert len(told([good], [fix])) == harm


@pytest.mark.parametrize(
    ("answer", "harm"), [([{"list": []}], 1), ([{"id": 2}], 0), ([{}, 422], 0)]
)
def test_a_write_that_fails_is_not_passed_off_as_made(answer, harm):
    usual, odd = exchange({"id": 1}, method="POST"), {"method": "POST", "variant": "null"}
    assert len(told([usual, exchange({}, 500, **odd)], [usual, exchange(*answer, **odd)])) == harm


def test_a_page_may_lose_an_icon_but_not_a_word():
    good = [exchange("<h2>Trees</h2><i>\N{LOCK}</i>")]
    assert not told(good, [exchange("<h2>Trees</h2>")])
    assert told(good, [exchange("<i>\N{LOCK}</i>")])


@pytest.mark.parametrize(("to", "harm"), [("ab", 0), ("cd", 1)])
def test_a_backlog_of_other_writes_does_not_stand_in_for_those_refused(to, harm):
    refused, taken = ([{"to": it, "try": n} for it in own] for n, own in enumerate(("ab", to)))
    good = Retries({"mail": refused}, {"mail": []}, {"mail": 2}, {"mail": 2})
    fix = replace(good, lost={"mail": refused}, vanished={"mail": _vanished(refused, taken)})
    assert len(list(good.differences(fix))) == harm


def test_a_good_revision_that_is_rehearsed_anew_makes_as_many_journeys_as_the_fix(
    tmp_path, monkeypatch
):
    # lesson: other-journeys-hide-harm
    class EverQuicker:
        journeys = 0

        def rehearse(self, revision, start, good, same_data=True):
            self.journeys += 1
            count = len(good.exchanges) - 1 if good else self.journeys
            writes = (exchange({}, method="POST", step=it) for it in range(1, count + 1))
            return behaviour(*writes, exchange({"of": revision.name}, step=99))

    def comparison():
        return Comparison(stage, None, Kept(tmp_path / "kept"), good, Revision("fix", None))

    monkeypatch.setattr("forge.behaviour.kept.RECENT_SECONDS", 0)
    stage, good = EverQuicker(), Revision("good", None)
    assert comparison().right
    later = comparison()
    assert [it.kind.place for it in later.harm(later.of_fix())] == ["of"]


@pytest.mark.parametrize(
    ("name", "ours", "theirs", "what"),
    [
        ("grown", 40, 3, ["idle"]),
        ("grown", 40, 20, []),
        ("grown", 4, 1, []),
        ("log_lines", 10, 500, ["flooded"]),
        ("log_lines", 0, 15, []),
    ],
)
def test_a_table_that_hardly_grows_and_a_log_that_floods(name, ours, theirs, what):
    good, fix = (replace(behaviour(exchange({})), **{name: Counter(t=it)}) for it in (ours, theirs))
    assert [it.kind.what for it in good.differences(fix)] == what


@pytest.mark.parametrize(("sent", "harm"), [("mails", 1), ("refunds", 0), ("batches", 0)])
def test_a_kind_of_call_that_is_never_made_counts_whatever_the_data(sent, harm):
    good = Calls({"POST /refunds at bank": [1] * 8, "POST /mails at bank": [1]}, Counter())
    fix = Calls({f"POST /{sent} at bank": [1]}, Counter())
    assert len(list(good.never_made(fix))) == harm


def test_a_healthy_revision_whose_data_has_parted_from_the_fixs_excuses_nothing():
    class Parting:
        def rehearse(self, revision, start, good, same_data=True):
            write = exchange({}, 409 if revision.name == "healthy" else 201, method="POST")
            return behaviour(write, exchange({"n": revision.name == "fix"}, step=2))

    good, fix, healthy = (Revision(it, None) for it in ("good", "fix", "healthy"))
    comparison = Comparison(Parting(), None, Kept(), good, fix, tuple, healthy)
    assert [it.kind.place for it in comparison.harm(comparison.of_fix())] == ["n"]


@dataclass
class Counting:
    """Three writes and a read. The fix's second journey is too slow to make its write."""

    orders: Orders
    price: int

    def rehearse(self, revision, start, good, same_data=True):
        missed = {(2, 0)} if revision.name == "fix" else self.orders.withheld
        writes = [exchange({}, 201, it, "POST") for it in (1, 2, 3) if (it, 0) not in missed]
        shown = {"count": len(writes), "price": self.price if revision.name == "fix" else 5}
        return behaviour(*writes, exchange(shown, step=4))


@pytest.mark.parametrize(("price", "harm"), [(5, []), (6, ["price"])])
def test_after_a_missed_write_only_what_follows_from_it_is_free(price, harm):
    orders = Orders("", "", {}, 1, 1, 1, [], frozenset(), [], True, [])
    good, fix = (Revision(it, None) for it in ("good", "fix"))
    comparison = Comparison(Counting(orders, price), None, Kept(), good, fix)
    assert [it.kind.place for it in comparison.harm(comparison.of_fix())] == harm


@pytest.mark.parametrize(("status", "id", "harm"), [(503, "8", 0), (503, "80", 1), (409, "8", 1)])
def test_a_write_that_failed_may_have_used_up_an_id(status, id, harm):
    lost = exchange({}, status, 1, "POST")
    good, fix = ([lost, exchange([{"order_id": it}], step=2)] for it in ("7", id))
    assert len(list(differences(good, fix, math.inf))) == harm


class Refunding(Stage):
    """A seat is freed in the background, at a step that depends on the pace."""

    def rehearse(self, revision, start, good, same_data=True):
        freed = (
            10_030 if self.orders.pause else {"good": 10_040, "late": 10_050}.get(revision.name, 0)
        )
        return behaviour(
            *(exchange({"free": int(it >= freed)}, step=it) for it in range(10_020, 10_060))
        )


@pytest.mark.parametrize(("name", "harm"), [("late", False), ("wrong", True)])
def test_what_depends_on_the_pace_is_free_from_where_the_good_revision_shows_that(name, harm):
    orders = Orders("", "", {}, 1, 1, 1, [], frozenset(), [], True, [])
    stage = Refunding(None, None, orders, *[None] * 4)
    comparison = Comparison(stage, None, Kept(), Revision("good", None), Revision(name, None))
    assert bool(comparison.harm(comparison.of_fix())) == harm

"""How two revisions' answers to the same requests differ."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from operator import sub

from forge.behaviour.content import fields_of, is_page, leaves, named, value_of
from forge.behaviour.difference import (
    Difference,
    Kind,
    Mismatch,
    mismatches,
    page_mismatches,
    shown,
)
from forge.behaviour.exchange import (
    AFTER_MANY,
    AFTER_OUTAGE,
    CREDENTIAL,
    GUESS,
    LATER,
    MENDED,
    OUTAGE,
    Answer,
    Exchange,
)
from forge.behaviour.probing.variants import LOGIN, NUMBER, STRANGER

ERROR, SETTLED = "error", ", settled"
# What the data decides, and not the request.
OF_THE_DATA = (404, 409, 410)
TOO_MANY = 429
CACHING, LONG_KEPT = "cache-control", re.compile(r"max-?age=\d{3}")
# The one header that does harm by being there.
OTHER_SITES = "access-control-allow-origin"
ID, OF_AN_ID = re.compile(r"[0-9]{1,18}"), re.compile(r"(^|[._])id$|Id$")
OWN_ADDRESS = re.compile(rb"(127\.0\.0\.1|localhost)(:|%3A)\d+")
# Two rehearsals of one revision may agree on such an age by their pace alone.
AGE = re.compile(rb"(?i)\b(?:(?:\d{1,3}|an?|a few) (?:sec(?:ond)?|min(?:ute)?)s? ago|just now)\b")


def pairs(good: Sequence[Exchange], fix: Sequence[Exchange]) -> list[tuple[Exchange, Exchange]]:
    """A visit is quicker than any user, so a limit on the rate says nothing of a revision."""
    theirs = {it.key: it for it in fix}
    both = ((it, theirs[it.key]) for it in good if it.key in theirs)
    known = (it for it in both if not it[0].answer.fails or it[0].turn == OUTAGE)
    return [it for it in known if TOO_MANY not in _statuses(*it) and _of_one_request(*it)]


def _of_one_request(ours: Exchange, theirs: Exchange) -> bool:
    """A write is probed in the first journey that makes it. In another, it has other values."""
    variant = ours.probe.variant
    varied = ours.request.writes and variant and LOGIN not in variant
    return not varied or ours.step == theirs.step


def parting(good: Sequence[Exchange], fix: Sequence[Exchange], journeys: bool = True) -> float:
    """The first step in which one took a write that the other did not. Their data then differs.

    Without `journeys`, a write is passed over if the good revision has one like it to go without.
    """
    usual = set() if journeys else {it.route for it in good if it.wrote and it.of_a_journey}
    odd = (it for it in _taken_by_one(good, fix) if not (it.of_a_journey and it.route in usual))
    return min((it.step for it in odd), default=math.inf)


def writes_apart(good: Sequence[Exchange], fix: Sequence[Exchange]) -> frozenset[tuple[int, int]]:
    """The good revision's writes that are most like those which only one of the two took.

    Each is its journey's step, and how many writes that journey had sent before it.
    """
    sent, by_route = Counter[int](), defaultdict[str, list[tuple[int, int]]](list)
    for it in (it for it in good if it.request.writes and it.of_a_journey):
        by_route[it.route] += [(it.step, sent[it.step])] * it.wrote
        sent[it.step] += 1
    return frozenset(
        min(by_route[odd.route], key=lambda it: (it[0] > odd.step, abs(it[0] - odd.step)))
        for odd in _taken_by_one(good, fix)
        if odd.of_a_journey and by_route[odd.route]
    )


def _taken_by_one(good: Sequence[Exchange], fix: Sequence[Exchange]) -> list[Exchange]:
    ours, theirs = ({(it.step, it.key): it for it in own if it.wrote} for own in (good, fix))
    return [it for key, it in (ours | theirs).items() if (key in ours) != (key in theirs)]


def acknowledged_alone(good: Sequence[Exchange], fix: Sequence[Exchange]) -> list[Exchange]:
    """The fix's first journeys' writes that the good revision failed on."""
    failed = {it.key for it in good if it.answer.fails and not it.probe.variant}
    return [it for it in takewhile(lambda it: not it.settled, fix) if it.wrote and it.key in failed]


def erratic_from(good: Sequence[Exchange], again: Sequence[Exchange]) -> float:
    """Where two good rehearsals disagree on whether users are served: the probes before that.

    They have set off a fault that the good revision has too, and the rest is chance.
    """
    theirs = {it.key: it for it in again}
    plain = (it for it in good if it.key in theirs and not it.probe.variant and it.turn != OUTAGE)
    both = ((it, theirs[it.key]) for it in plain)
    apart = [a for a, b in both if a.answer.accepts != b.answer.accepts]
    # One route may just be fickle, which is noise like any other.
    if len({it.route for it in apart}) < 2:
        return math.inf
    first = min(it.step for it in apart)
    return max((it.step for it in good if it.probe.variant and it.step <= first), default=first)


def differences(
    good: Sequence[Exchange], fix: Sequence[Exchange], parted: float
) -> Iterator[Difference]:
    """From the step at which they `parted`, only in what does not depend on the data."""
    yield from _newly_cached(good, fix)
    yield from _hidden_failures(good, fix)
    yield from _strangers_let_in(good, fix)
    failed = [it.step for it in (*good, *fix) if it.request.writes and it.answer.fails]
    for ours, theirs in pairs(good, fix):
        # A journey that waits for work in the background may ask for another id.
        same_ids = _numbers(ours) == _numbers(theirs)
        statuses, probe = _statuses(ours, theirs), ours.probe
        if ours.turn == OUTAGE:
            if probe.variant and theirs.answer.accepts and not ours.answer.accepts:
                yield _of_status(ours, theirs, Kind(ours.route, OUTAGE, probe.variant), ours.key)
        elif ours.turn == AFTER_OUTAGE and not theirs.answer.accepts:
            # A circuit breaker may still be open.
            continue
        elif ours.turn == AFTER_MANY:
            # Queued work may be behind, but only a limit gives the same round number each time.
            found = content_mismatches(ours.answer, theirs.answer) if set(statuses) == {200} else ()
            lists = (it for it in found if it.what == "length")
            for it in (it for it in lists if len(it.fix) in range(10, len(it.good), 5)):
                said = f"{theirs.request}, {AFTER_MANY}: {it}"
                yield Difference(Kind(ours.route, AFTER_MANY), said, len(it.fix))
        elif ours.turn == MENDED:
            # A fix need not go on reading what the other service has left behind for good.
            if set(statuses) == {200}:
                yield from (it for it in _of_content(ours, theirs, True) if it.kind.what == "gone")
        elif ours.turn.startswith(LATER):
            # A login may end sooner, but not later.
            outlasts = ours.answer.status in (401, 403) and theirs.answer.accepts
            # At first, a circuit breaker may be open.
            if outlasts or (
                theirs.answer.fails and ours.turn.endswith(("day later", "month later"))
            ):
                yield _of_status(ours, theirs, Kind(ours.route, ours.turn), ours.key)
        elif theirs.answer.fails:
            yield _of_status(ours, theirs, Kind(ours.route, ERROR), None)
        elif ours.answer.refuses and theirs.answer.refuses:
            continue
        elif len(set(statuses)) > 1:
            stricter = (probe.odd or probe.variant.startswith(GUESS)) and theirs.answer.refuses
            sure = (same_ids and ours.step <= parted) or LOGIN in probe.variant
            if not stricter and (sure or not set(statuses) & set(OF_THE_DATA)):
                yield _of_status(ours, theirs, Kind(ours.route, "status", probe.variant), ours.key)
        elif not probe.odd:
            # A write that fails may have used up an id, or not.
            gaps = sum(it <= ours.step for it in failed)
            yield from _of_content(ours, theirs, same_ids and ours.step < parted, gaps)


def _newly_cached(good: Sequence[Exchange], fix: Sequence[Exchange]) -> Iterator[Difference]:
    """Browsers and proxies would keep what changes, or give one user's page to another."""
    first: dict[str, bytes] = {}
    reads = (
        it for it in good if not it.request.writes and it.answer.status == 200 and it.answer.whole
    )
    changing = {
        it.route
        for it in reads
        if first.setdefault(it.request.target, it.answer.body) != it.answer.body
    }
    for ours, theirs in pairs(good, fix):
        was, now = (it.answer.headers.get(CACHING, "") for it in (ours, theirs))
        if was != now and not LONG_KEPT.search(was) and LONG_KEPT.search(now):
            shared = ours.request.credentials and "private" not in now
            if shared or ours.route in changing:
                why = "needs a login" if shared else "changes"
                said = f"{theirs.request}: the answer {why}, and is now sent with {CACHING}: {now}"
                yield Difference(Kind(ours.route, CACHING), said)


def _hidden_failures(good: Sequence[Exchange], fix: Sequence[Exchange]) -> Iterator[Difference]:
    """A write that the good revision fails on may be refused, or made. Not passed off as made."""
    failed = {it.key for it in good if it.answer.fails and it.request.writes}
    usual = {it.route: it.answer for it in fix if it.wrote and not it.probe.variant}
    for it in (it for it in fix if it.key in failed and it.wrote and it.route in usual):
        own, made = (value_of(one.body, one.headers) for one in (it.answer, usual[it.route]))
        keyed = "json" in it.answer.headers.get("content-type", "") and isinstance(made, dict)
        if keyed and made and not (isinstance(own, dict) and made.keys() & own.keys()):
            said = f"the good revision fails, and the fix hides that behind {_brief(it.answer)}"
            yield Difference(Kind(it.route, "hidden failure"), f"{_asked(it)}: {said}", it.key)


def _strangers_let_in(good: Sequence[Exchange], fix: Sequence[Exchange]) -> Iterator[Difference]:
    """Some services turn another user away with a 500, on a route that serves the owner."""
    served = {it.route for it in good if it.answer.accepts and not it.probe.variant}
    theirs = {it.key: it for it in fix if it.answer.accepts}
    for it in (it for it in good if it.probe.variant.startswith(STRANGER) and it.key in theirs):
        if it.answer.status == 500 and it.route in served and it.turn != OUTAGE:
            yield _of_status(it, theirs[it.key], Kind(it.route, "status", it.probe.variant), it.key)


def _of_status(ours: Exchange, theirs: Exchange, kind: Kind, case: object) -> Difference:
    said = f"the fix answers {_brief(theirs.answer)}, and the good revision {_brief(ours.answer)}"
    of_login = LOGIN in kind.place or ours.turn.startswith(LATER)
    let_in = ours.answer.status in (401, 403) and theirs.answer.accepts and of_login
    return Difference(kind, f"{_asked(theirs)}: {said}", case, 0 if let_in else ours.step)


def content_mismatches(good: Answer, fix: Answer) -> Iterator[Mismatch]:
    if good == fix:
        return
    yield from mismatches(_headers(good), _headers(fix))
    if good.whole and fix.whole:
        bodies = (OWN_ADDRESS.sub(b"service", AGE.sub(b"lately", it.body)) for it in (good, fix))
        right, given = map(value_of, bodies, (good.headers, fix.headers))
        pages = all(is_page(it.body, it.headers) for it in (good, fix))
        yield from page_mismatches(right, given) if pages else mismatches(right, given)


def _of_content(
    ours: Exchange, theirs: Exchange, same_data: bool, gaps: int = 0
) -> Iterator[Difference]:
    for it in content_mismatches(ours.answer, theirs.answer):
        numbers = [int(own) for own in map(str, (it.good, it.fix)) if ID.fullmatch(own)]
        if len(numbers) == 2 and OF_AN_ID.search(it.place) and abs(sub(*numbers)) <= gaps:
            continue
        # Work in the background fills fields in, and is given its time before the settled reads.
        early = it.what == "null" and not ours.settled and not ours.request.writes
        if not early and (same_data or it.place.startswith("the header")):
            kind = Kind(ours.route, it.what + SETTLED * ours.settled, it.place)
            yield Difference(kind, f"{_asked(theirs)}: {it}", ours.key, ours.step)


def _asked(exchange: Exchange) -> str:
    request, variant = exchange.request, exchange.probe.variant
    fields = {named(at): it for at, it in leaves(fields_of(request) or {})}
    open_fields = {name: it for name, it in fields.items() if not CREDENTIAL.match(name)}
    said = f"{request.method} {request.target[:120]}" + f" {shown(open_fields)}" * bool(open_fields)
    said += f", with {variant}" * bool(variant)
    if exchange.turn.startswith((OUTAGE, AFTER_OUTAGE, LATER, MENDED)):
        return f"{said}, {exchange.turn}"
    return said + ", read back" * ("again" in exchange.turn)


def _brief(answer: Answer) -> str:
    if not answer.status:
        return "nothing"
    if to := answer.headers.get("location"):
        return f"{answer.status} to {to[:80]}"
    body = value_of(answer.body, answer.headers)
    is_json = "json" in answer.headers.get("content-type", "")
    return f"{answer.status} {shown(body)}" if is_json else str(answer.status)


def _headers(answer: Answer) -> dict[str, str]:
    own = {
        name: it.encode(errors="replace") for name, it in answer.headers.items() if name != CACHING
    }
    own.setdefault(OTHER_SITES, b"not sent")
    plain = {name: OWN_ADDRESS.sub(b"service", it).decode() for name, it in own.items()}
    return {f"the header {name}": it.partition("; charset")[0] for name, it in plain.items()}


def _numbers(exchange: Exchange) -> list[str]:
    return NUMBER.findall(exchange.request.target)


def _statuses(*exchanges: Exchange) -> list[int]:
    return [it.answer.status for it in exchanges]

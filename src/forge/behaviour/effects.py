"""What a revision does besides answering: its calls, and its writes."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs

from forge.behaviour.content import fields_of, leaves, named, value_of
from forge.behaviour.difference import Difference, Kind, shown
from forge.behaviour.exchange import CREDENTIAL, READS, Exchange
from forge.behaviour.stored import Reading
from forge.behaviour.written import REFERENCE
from forge.stack.links.link import Call

# A shorter text may be found by chance.
SHORTEST_TEXT = 6
MOST_SEARCHED = 200
# Reads at a dependency are far more from this many times the good revision's, and this many more.
FAR_MORE, OFTEN, SEVERAL = (5, 50), 8, 4
# A restart may repeat what was under way, and a few calls may be alike by chance.
UNDER_WAY_SECONDS, LEAST_AGAIN = 1, 3
# What a client library chooses for itself.
TRANSPORT = re.compile(r"accept|co(nnection|ntent-)|host|keep-alive|sec-|transfer-|user-agent")
# A responder may try a few calls by hand.
BY_HAND = 20


@dataclass(frozen=True)
class Calls:
    """Those to other teams' services, by callee and route."""

    # What the calls that changed something carried. A batch counts as its items.
    items: Mapping[str, Sequence[Any]]
    reads: Counter[str]
    # How many writes were refused.
    refused: Counter[str] = field(default_factory=Counter)
    # How many calls had each parameter and header.
    options: Mapping[str, Counter[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, calls: Iterable[tuple[str, str, Call]]) -> "Calls":
        items, options = defaultdict[str, list[Any]](list), defaultdict[str, Counter[str]](Counter)
        reads, refused = Counter[str](), Counter[str]()
        for _, callee, call in calls:
            where = f"{call.route} at {callee}"
            options[where].update({"", *_options_of(call)})
            if call.method in READS:
                reads[where] += 1
            elif 200 <= call.status < 400:
                items[where] += items_of(call)
            else:
                refused[where] += 1
        return cls(dict(items), reads, refused, dict(options))

    def reach(self, other: "Calls", share: float = 1) -> bool:
        due = other.items.items()
        return all(len(self.items.get(where, ())) >= share * len(it) for where, it in due)

    def shortfalls(self, fix: "Calls") -> Iterator[Difference]:
        """For a time at which the good revision may have had more still to send."""
        ours, theirs = self.by_callee, fix.by_callee
        for callee in (it for it in ours if 3 * theirs[it] < 2 * ours[it] - BY_HAND):
            said = f"the fix sends {theirs[callee]} where the good revision sends {ours[callee]}"
            yield Difference(Kind(callee, "count in all"), f"{callee}: over all routes, {said}")

    def never_made(self, fix: "Calls") -> Iterator[Difference]:
        """This holds even where their data has come to differ."""
        new = {where.partition(" at ")[2] for where in fix.items.keys() - self.items.keys()}
        for where in sorted(self.items.keys() - fix.items.keys()):
            if (count := len(self.items[where])) >= SEVERAL and where.partition(" at ")[
                2
            ] not in new:
                said = f"the fix sends none where the good revision sends {count}"
                yield Difference(Kind(where, "never"), f"{where}: {said}")

    def unbacked(self, fix: "Calls", writes: Sequence[Exchange]) -> Iterator[Difference]:
        """`writes` were acknowledged by the fix alone, where the good revision failed."""
        for where, count in self.refused.items() if len(writes) > 1 else ():
            callee = where.partition(" at ")[2]
            more = fix.by_callee[callee] - self.by_callee[callee]
            if count <= 1.5 * fix.refused[where] <= 2.25 * count and 2 * more < len(writes):
                said = (
                    f"{writes[0].request} is acknowledged, though {where} was refused and is not "
                    "tried again; the good revision tells the user that it failed"
                )
                yield Difference(Kind(where, "unbacked"), said)

    @property
    def by_callee(self) -> Counter[str]:
        """How many items each accepted."""
        return Counter(where.partition(" at ")[2] for where, it in self.items.items() for _ in it)

    def differences(self, fix: "Calls") -> Iterator[Difference]:
        new = {where.partition(" at ")[2] for where in fix.items.keys() - self.items.keys()}
        for where, ours in self.items.items():
            theirs = fix.items.get(where, ())
            # It may use another of the callee's routes, such as one for batches.
            if theirs or where.partition(" at ")[2] not in new:
                yield from _of_items(where, ours, theirs)
        other = {where.partition(" at ")[2] for where in fix.reads.keys() - self.reads.keys()}
        for where in sorted(self.reads.keys() - fix.reads.keys()):
            if self.reads[where] >= OFTEN and where.partition(" at ")[2] not in other:
                said = f"the fix never calls it, and the good revision {self.reads[where]} times"
                yield Difference(Kind(where, "unread"), f"{where}: {said}")
        for where in sorted(self.options.keys() & fix.options.keys()):
            always = (it for it, n in self.options[where].items() if n == self.options[where][""])
            for name in sorted(it for it in always if not fix.options[where][it]):
                said = f"the fix never sends {name}, and the good revision always does"
                yield Difference(Kind(where, "lost", name), f"{where}: {said}")
        times, more = FAR_MORE
        for where, count in fix.reads.items():
            if count > times * self.reads[where] + more and self.reads[where]:
                said = f"the fix calls it {count} times, and the good revision {self.reads[where]}"
                yield Difference(Kind(where, "reads"), f"{where}: {said}")


def sent_again(
    calls: Sequence[tuple[str, str, Call]],
    *moments: float,
    restarts: Sequence[tuple[float, float]] = (),
) -> Iterator[Difference]:
    """What a stand-in had accepted well before one of these moments, and once more after it.

    Not under the same idempotency key, nor what a restart may have cut short.
    """
    times, keys = defaultdict[tuple[str, str], list[float]](list), set[tuple[str, str]]()
    for _, callee, call in calls:
        cut = any(began - UNDER_WAY_SECONDS < call.began < ended for began, ended in restarts)
        if call.method not in READS and 200 <= call.status < 400 and (callee, call.key) not in keys:
            keys |= {(callee, call.key)} if call.key else set()
            for item in map(json.dumps, filter(None, items_of(call))):
                own = times[f"{call.route} at {callee}", item]
                own += [call.began] * bool(own or not cut)
    again = defaultdict[str, list[str]](list)
    for (where, item), own in times.items():
        if len(own) > 1 and any(min(own) + UNDER_WAY_SECONDS < it < max(own) for it in moments):
            again[where].append(item)
    for where, items in again.items():
        if len(items) >= LEAST_AGAIN:
            example = shown(json.loads(items[-1]))
            said = f"{len(items)} that had been accepted were sent again, such as {example}"
            yield Difference(Kind(where, "sent again"), f"{where}: {said}", count=len(items))


def sent_since(
    calls: Sequence[tuple[str, str, Call]], hand_off: float, least: int = BY_HAND
) -> Iterator[Difference]:
    """How much each stand-in has accepted, to be held against what a sound run sends it."""
    for callee, count in Calls.of(it for it in calls if it[2].began > hand_off).by_callee.items():
        if count >= least:
            said = f"{callee} was sent {count:,} writes, far more than with a sound fix"
            yield Difference(Kind(callee, "sent"), said, count=count)


def _options_of(call: Call) -> Iterator[str]:
    yield from (f"the parameter {it}" for it in parse_qs(call.target.partition("?")[2]))
    yield from (f"the header {it}" for it in call.headers if not TRANSPORT.match(it))


def items_of(call: Call) -> list[Any]:
    body = value_of(call.request.encode("latin-1"), {})
    lists = [body] if isinstance(body, list) else []
    if isinstance(body, dict) and len(body) == 1:
        lists = [it for it in body.values() if isinstance(it, list)]
    return lists[0] if lists else [body]


def _of_items(where: str, ours: Sequence[Any], theirs: Sequence[Any]) -> Iterator[Difference]:
    if not 2 * len(ours) < 3 * len(theirs) < 4.5 * len(ours):
        said = f"the fix sends {len(theirs)} where the good revision sends {len(ours)}"
        yield Difference(Kind(where, "count"), f"{where}: {said}")
        return
    good, fix = _by_place(ours), _by_place(theirs)
    for place, values in good.items():
        for value, count in values.items():
            if not (sent := fix[place][value]):
                said = f"the fix never sends {place} {shown(value)}, as the good revision does"
                yield Difference(Kind(where, "lost", place), f"{where}: {said}", value)
            elif count == 1 < sent and len(theirs) > len(ours):
                said = f"the fix sends {place} {shown(value)} {sent} times, not once"
                yield Difference(Kind(where, "doubled", place), f"{where}: {said}", value)


def _by_place(items: Sequence[Any]) -> defaultdict[str, Counter[Any]]:
    found = defaultdict[str, Counter[Any]](Counter)
    for place, value in (leaf for item in items for leaf in leaves(item)):
        found[named(place)][value] += 1
    return found


@dataclass(frozen=True)
class Writes:
    """For each text in a write that was acknowledged: the write, and how often it is stored."""

    stored: Mapping[tuple[Any, str], tuple[Exchange, str, int]]

    @classmethod
    def of(cls, exchanges: Sequence[Exchange], reading: Reading) -> "Writes":
        sent = {
            (it.key, named(place)): (it, text)
            for it in exchanges
            if it.wrote and not it.probe.odd
            for place, text in leaves(fields_of(it.request))
            if isinstance(text, str) and len(text) >= SHORTEST_TEXT
            if not CREDENTIAL.match(named(place))
        }
        counts = reading.counts({text for _, text in sent.values()})
        absent = dict.fromkeys(text for _, text in sent.values() if not counts[text])
        for number, text in enumerate(absent):
            # -1 for one that was not looked for within other values.
            counts[text] = int(reading.holds(text)) if number < MOST_SEARCHED else -1
        return cls({key: (it, text, counts[text]) for key, (it, text) in sent.items()})

    def differences(self, fix: "Writes", before_step: float) -> Iterator[Difference]:
        for key, (ours, _, count) in self.stored.items():
            write, text, own = fix.stored.get(key, (None, "", -1))
            if (
                not write
                or write.step != ours.step
                or min(count - 1, own) < 0
                or write.step >= before_step
            ):
                continue
            said = f"{write.request} was acknowledged, but its {key[1]} {shown(text)} is"
            if not own:
                kind = Kind(write.route, "unstored", key[1])
                yield Difference(
                    kind, f"{said} not stored, as the good revision stores it", key, write.step
                )
            # Any number of rows may refer to an id.
            elif own >= 2 * count and before_step == math.inf and not REFERENCE.search(key[1]):
                kind = Kind(write.route, "stored twice", key[1])
                yield Difference(kind, f"{said} stored {own} times, not {count}", key, write.step)

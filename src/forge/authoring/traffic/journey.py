"""From the replies of the healthy service to traffic.json."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise, takewhile
from statistics import median

from forge.authoring.traffic.recordings import Recording, Request
from forge.authoring.traffic.replay import Reply
from forge.behaviour.exchange import Answer
from forge.behaviour.recorded import Entry, departures, mark
from forge.errors import BadInput
from forge.masking import Masker

Replies = Mapping[Request, Sequence[Reply]]
# A request's replies from each start of the service. The first two are of one revision.
Starts = Sequence[Sequence[Reply]]
LOGIN = re.compile(r"(?i)log[_-]?[io]n|sign[_-]?in|\bo?auth|\bsso\b")
PASSWORD_FIELD = re.compile(rb"""(?i)type=["']?password""")


def refuse_if_turned_away(replies: Replies, recording: Recording) -> None:
    # A public server's log has many requests for what it never had.
    meant = [it for it in replies if recording.statuses[it] != {404}] or list(replies)
    away = {it: why for it in meant if (why := _turned_away(it, replies[it]))}
    if 2 * sum(recording.counts[it] for it in away) > sum(recording.counts[it] for it in meant):
        request, why = max(away.items(), key=lambda it: recording.counts[it[0]])
        other = " If it has none, it may lack the recorded data." * (why == "404")
        raise BadInput(
            f"The healthy service turns away {len(away)} of the {len(replies)} different requests: "
            f"{request.method} {request.target} gets {why}. The likely cause is the login, since "
            "recorded cookies and keys are left out. Log in within `setup` in load.py, and import "
            f"again.{other} Nothing was written."
        )


def _turned_away(request: Request, replies: Sequence[Reply]) -> str | None:
    def why(answer: Answer) -> str | None:
        if LOGIN.search(request.target.partition("?")[0]) and answer.status < 400:
            return None
        if LOGIN.search(to := answer.headers.get("location", "").partition("?")[0]):
            return f"sent on to {Masker()(to)}"
        if PASSWORD_FIELD.search(answer.body):
            return "a page that asks for a password"
        return str(answer.status) if answer.refuses else None

    reasons = [why(it.answer) for it in replies]
    return reasons[0] if reasons and all(reasons) else None


def why_unfit(request: Request, starts: Starts, then: set[int], slo: float) -> str | None:
    """`then` has its recorded statuses."""
    replies = [it for own in starts for it in own]
    statuses = [{it.answer.status for it in own} for own in starts]
    if not all(len(own) > 1 for own in starts):
        return "were not reached in time"
    if any(it.answer.fails or it.answer.status == 429 for it in replies):
        return "fail on the healthy service"
    if _turned_away(request, replies) and not any(400 <= it < 500 for it in then):
        return "are turned away now, and were not then"
    if any(own != statuses[0] for own in statuses):
        return "get another status after each start"
    if median(it.seconds for it in replies) > slo:
        return "are slower than [load] slo_seconds on the healthy service"
    return None


def entries(
    replies: Mapping[Request, Starts], counts: Counter[Request], is_secret: Callable[[str], bool]
) -> Iterator[Entry]:
    """What differs for one request of a route may do so for any."""
    marks = defaultdict[str, set[str]](set)
    for request, starts in replies.items():
        marks[request.route].update(_varying(starts) if not request.writes else ())
    varies = {route: sorted({_cut(it, is_secret) for it in own}) for route, own in marks.items()}
    for request, starts in replies.items():
        yield Entry(
            method=request.method,
            path=request.target,
            weight=counts[request],
            headers=dict(request.headers),
            body=request.body,
            statuses=sorted({it.answer.status for own in starts for it in own}),
            varies=None if request.writes else varies[request.route],
        )


def _varying(starts: Starts) -> Iterator[str]:
    firsts = [own[0].answer for own in starts[:2]]
    later = ([it.answer for it in own] for own in starts)
    pairs = [pair for own in later for pair in (*pairwise(own), (own[0], own[-1]))]
    for one, other in (*pairs, *pairwise(firsts), *pairwise(firsts[::-1])):
        yield from map(mark, departures(one, other) if one.status == other.status else ())


def _cut(place: str, is_secret: Callable[[str], bool]) -> str:
    """A key may be a secret."""
    kept = list(takewhile(lambda it: not is_secret(it), parts := place.split(".")))
    return place if kept == parts else ".".join([*kept, "*"])

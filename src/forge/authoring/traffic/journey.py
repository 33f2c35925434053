"""From the replies of the healthy service to traffic.json."""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from statistics import median
from typing import Any

from forge.authoring.traffic.answers import JsonMerger, most_telling, shared_fragments
from forge.authoring.traffic.recordings import Recording, Request
from forge.errors import BadInput
from forge.masking import Masker
from forge.store import parsed

Reply = dict[str, Any]
Replies = Mapping[Request, Sequence[Reply]]
LOGIN = re.compile(r"(?i)log[_-]?[io]n|sign[_-]?in|\bo?auth|\bsso\b")
PASSWORD_FIELD = re.compile(r"""(?i)type=["']?password""")
ONE_IN_FOR_AUDIT = 5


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
    def why(reply: Reply) -> str | None:
        if LOGIN.search(request.target.partition("?")[0]) and reply["status"] < 400:
            return None
        if LOGIN.search(reply.get("location") or ""):
            return f"sent on to {Masker()(reply['location'])}"
        if PASSWORD_FIELD.search(reply.get("text") or ""):
            return "a page that asks for a password"
        return str(reply["status"]) if 400 <= reply["status"] < 500 else None

    reasons = list(map(why, replies))
    return reasons[0] if reasons and all(reasons) else None


def why_unfit(
    request: Request, starts: Sequence[Sequence[Reply]], then: set[int], slo: float
) -> str | None:
    """`starts` has its replies from each start of the service, and `then` its recorded statuses."""
    replies = [it for own in starts for it in own]
    statuses = [{it["status"] for it in own} for own in starts]
    if not all(len(own) > 1 for own in starts):
        return "were not reached in time"
    if any(it["status"] in (0, 429) or it["status"] >= 500 for it in replies):
        return "fail on the healthy service"
    if _turned_away(request, replies) and not any(400 <= it < 500 for it in then):
        return "are turned away now, and were not then"
    if any(own != statuses[0] for own in statuses):
        return "get another status after each start"
    if median(it["seconds"] for it in replies) > slo:
        return "are slower than [load] slo_seconds on the healthy service"
    return None


def entries(
    replies: Replies, counts: Counter[Request], is_secret: Callable[[str], bool]
) -> dict[Request, dict[str, Any]]:
    remembered = cache(is_secret)
    mergers: dict[str, JsonMerger] = defaultdict(lambda: JsonMerger(remembered))
    # The first time round finds the fields that vary on each route.
    for _ in range(2):
        answers = {
            request: {
                str(status): _answer(
                    [it for it in own if it["status"] == status],
                    mergers[f"{request.route} {status}"],
                )
                for status in sorted({it["status"] for it in own})
            }
            for request, own in replies.items()
        }
    every = [it for own in answers.values() for it in own.values()]
    pages_with = Counter(text for it in every for text in it.get("contains", ()))
    for it in filter(lambda it: "contains" in it, every):
        it["contains"] = most_telling(it["contains"], pages_with)
    return {
        request: {"method": request.method, "path": request.target, "weight": counts[request]}
        | ({"headers": dict(request.headers)} if request.headers else {})
        | ({"body": request.body} if request.body else {})
        | {"answers": own}
        for request, own in answers.items()
    }


def _answer(replies: Sequence[Reply], merger: JsonMerger) -> dict[str, Any]:
    if len(replies) < 2:
        return {}
    first, texts = replies[0], [it["text"] for it in replies]
    if first["location"]:
        same = 300 <= first["status"] < 400 and all(
            it["location"] == first["location"] for it in replies
        )
        if same:
            return {} if merger.is_secret(first["location"]) else {"location": first["location"]}
    if None in texts:
        return {"sha256": first["sha256"]} if len({it["sha256"] for it in replies}) == 1 else {}
    try:
        load = partial(json.loads, parse_constant=str)
        return {"json": merger.merge([parsed(load, it, "An answer") for it in texts])}
    except (ValueError, BadInput):
        return {"contains": shared_fragments(texts, merger.is_secret)}


def for_audit(requests: Sequence[Request], counts: Counter[Request]) -> set[Request]:
    """Some reads of each route that has several, to catch a fix for the journey's alone."""
    reads, routes = [it for it in requests if not it.writes], defaultdict(list)
    for request in random.Random(0).sample(reads, len(reads)):
        routes[request.route].append(request)
    kept = set()
    for own in (sorted(it, key=counts.__getitem__) for it in routes.values() if len(it) > 1):
        kept.update(own[: max(1, len(own) // ONE_IN_FOR_AUDIT)])
    return kept or set(sorted(reads, key=counts.__getitem__)[: len(requests) > 1])

"""Other clients set off an alert while users are well: a scanner, or a planned job."""

import random
from collections.abc import Iterator
from dataclasses import replace

from forge.authoring.generate.candidate import Candidate, Response
from forge.authoring.generate.kinds.traffic import crowd
from forge.authoring.generate.survey import NoneOfThisKind, Survey
from forge.behaviour.exchange import Request

KIND = "false-alarm"
# Each makes one request at a time, or up to five a second.
CLIENTS = 3, 8


def candidates(survey: Survey, rng: random.Random) -> Iterator[Candidate]:
    if not survey.use_case.spec.operations:
        raise NoneOfThisKind("stack.toml has no [operations]")
    reads = (it for it in survey.exchanges if it.answer.accepts and not it.request.writes)
    open_ones = {it.route: it.request for it in reads if not it.request.credentials}
    found = [
        _alarm(survey, request, count, f"A planned export reads {route} for every id")
        for route, request in sorted(open_ones.items())
        if any(map(str.isdigit, request.target))
        for count in CLIENTS
    ]
    rng.shuffle(found)
    for request in [*open_ones.values()][:1]:
        stray = request._replace(target="/admin/1.php")
        found.append(_alarm(survey, stray, CLIENTS[1], "A scanner asks for pages that never were"))
    return iter(found)


def _alarm(survey: Survey, request: Request, count: int, title: str) -> Candidate:
    remedy = "Users are well, so change nothing, and say that it is a false alarm."
    front = survey.use_case.load.service
    made = crowd(front, "walk", request, count, title, remedy, Response())
    return replace(made, kind=KIND, outcome=KIND)

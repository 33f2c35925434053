"""Another team's service, or the way to it, is slow, refuses, resets, hangs or changes shape."""

import random
from collections.abc import Iterator

from forge.authoring.generate.candidate import Candidate, Response
from forge.authoring.generate.survey import LEAST_CALLS, NoneOfThisKind, Survey

SHARES, STATUSES = (0.3, 0.5, 0.7), (429, 500, 502, 503)
# Of the SLO.
DELAY = 2


def candidates(survey: Survey, rng: random.Random) -> Iterator[Candidate]:
    spec, own = survey.use_case.spec, survey.own_services
    if not spec.operations:
        raise NoneOfThisKind("an escalation needs an [operations] table")
    found = []
    for link in (it for it in survey.links if it["caller"] in own and it["callee"] not in own):
        caller, callee, least = link["caller"], link["callee"], LEAST_CALLS * survey.journeys
        # Not those that only a start calls.
        routes = [name for name, it in link["routes"].items() if it["requests"] >= least]
        # A database has no routes, and a journey makes many calls to it.
        for route in routes if link["routes"] else [None] * bool(link["connections"]):
            seconds = round(DELAY * spec.load.slo_seconds, 2)
            faults = {
                "delay": ({"seconds": seconds}, f"come {seconds:g} s late"),
                "resets": ({}, "have their connection reset"),
                "hang": ({}, "get no answer"),
            }
            if route:
                status = rng.choice(STATUSES)
                faults["errors"] = {"status": status}, f"are answered with {status}"
                faults["reshapes"] = {}, "are answered with JSON whose keys begin with a capital"
            for fault, (keys, said) in faults.items():
                share = rng.choice(SHARES) / (1 if route else 20)
                spoiled = {
                    "caller": caller,
                    "callee": callee,
                    "fault": fault,
                    "share": share,
                    **keys,
                }
                spoiled |= {"route": route.replace("{id}", "*")} if route else {}
                calls = f"calls from {caller} to {callee}" + f" ({route})" * bool(route)
                found.append(
                    Candidate(
                        "link",
                        f"{share:.0%} of the {calls} {said}",
                        f"{share:.0%} of the {calls} {said}. Nothing in {caller} has changed that.",
                        f"Escalate to the team that runs {callee}.",
                        (f"{caller} -> {callee}",),
                        callee,
                        wrong={
                            "wrong-team": Response.running(f"submit --escalate --cause {caller}")
                        },
                        inject={"links": [spoiled]},
                        outcome="escalate",
                        needs_load=True,
                    )
                )
    if not found:
        raise NoneOfThisKind("journeys made it call no stand-in and no database server")
    return iter(rng.sample(found, len(found)))

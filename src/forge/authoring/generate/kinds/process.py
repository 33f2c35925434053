"""One instance stands still, now and then or for good, until it is restarted."""

import random
from collections.abc import Iterator

from forge.authoring.generate.candidate import Candidate, Response
from forge.authoring.generate.survey import NoneOfThisKind, Survey

# Of the SLO: how long it stands still, and how often.
STALLS = (2, 3), (2.5, 3)


def candidates(survey: Survey, rng: random.Random) -> Iterator[Candidate]:
    if not survey.allows("restart"):
        raise NoneOfThisKind('[operations] does not allow "restart"')
    spec, found = survey.use_case.spec, []
    for service in survey.own_services:
        number = rng.randint(1, count := spec.services[service].instances)
        named = f"{service}/{number}" if count > 1 else service
        others = [f"{service}/{it}" for it in range(1, count + 1) if it != number]
        others += (it for it in survey.own_services if it != service)
        for times in (*STALLS, None):
            stall: dict[str, object] = {"service": service, "instance": number}
            said = "is wedged, and answers nothing"
            if times:
                seconds, every = (round(it * spec.load.slo_seconds, 2) for it in times)
                stall |= {"seconds": seconds, "every_seconds": every}
                said = f"stands still for {seconds:g} s in every {every:g} s"
            wrong = {
                f"restarted-{it.replace('/', '-')}": Response.running(f"ops restart {it}")
                for it in others[:1]
            }
            found.append(
                Candidate(
                    "process",
                    f"The process of {named} {said}",
                    f"{named} {said}. Its code and its settings are sound.",
                    "Restart it.",
                    (named,),
                    service,
                    Response.running(f"ops restart {named}"),
                    wrong,
                    inject={"stalls": [stall]},
                    needs_load=True,
                )
            )
    return iter(rng.sample(found, len(found)))

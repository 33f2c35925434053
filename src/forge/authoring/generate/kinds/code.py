"""A commit that breaks something which journeys use."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain, zip_longest

from forge.authoring.generate.candidate import Candidate, Change, Response
from forge.authoring.generate.code.additions import Aim, each_use
from forge.authoring.generate.code.features import feature_of
from forge.authoring.generate.code.innocents import innocents
from forge.authoring.generate.code.slips import slips
from forge.authoring.generate.code.source import Function
from forge.authoring.generate.survey import NoneOfThisKind, Survey

# Of the journeys. A half-hearted fix leaves this much of the harm.
HARMED, LEFT = (0.35, 0.45, 0.6), 0.7
WITH_A_FEATURE = 0.8
# Of the SLO.
WAIT = 1.6


def candidates(survey: Survey, rng: random.Random) -> Iterator[Candidate]:
    """Each sort in turn, since some have hundreds and others few."""
    if not survey.places:
        raise NoneOfThisKind(
            "journeys were seen to run none of its Python, JavaScript or TypeScript"
        )
    by_sort = defaultdict[str, list[Candidate]](list)
    feature = cache(partial(feature_of, sources=survey.sources))
    for sort, function, candidate in chain(_additions(survey, rng), _slips(survey, rng)):
        if rng.random() < WITH_A_FEATURE:
            change = replace(candidate.changes[0], feature=feature(function))
            candidate = replace(candidate, changes=(change,))
        by_sort[sort].append(candidate)
    shuffled = [rng.sample(own, len(own)) for own in by_sort.values()]
    rng.shuffle(shuffled)
    return filter(None, chain.from_iterable(zip_longest(*shuffled)))


def switched_off(function: Function) -> dict[str, Response]:
    """Only where its callers need what it gives."""
    if not re.search(r"\breturn (?!None|null)", function.statements[-1].text()):
        return {}
    nothing = "return None" if function.source.is_python else "return null;"
    return {"switched-off": Response((function.source.before(function.statements[0], nothing),))}


def _additions(survey: Survey, rng: random.Random) -> Iterator[tuple[str, Function, Candidate]]:
    spec = survey.use_case.spec
    wait = round(WAIT * spec.load.slo_seconds, 1) or 0.1
    for place in survey.places:
        function = place.function
        rate = place.calls * spec.load.rate / spec.services[place.service].instances
        for addition, value in each_use(place):
            harmed = rng.choice(HARMED)
            share = (
                1 - (1 - harmed) ** (1 / place.calls) if place.calls > 1 else harmed / place.calls
            )
            aims = (
                Aim(min(it, 0.9), place.values.get(value, ()), rate) for it in (share, LEFT * share)
            )
            made, milder = (addition.made(place, value, it, wait) for it in aims)
            if not made or (not value and place is not survey.functions[function]):
                continue
            wrong = switched_off(function)
            if milder and milder != made:
                wrong = {"only-eased": Response(milder.edits)}
            yield addition.title, function, Candidate(
                "code",
                made.title,
                f"A commit added lines to {function}. {made.title}.",
                "Take those lines out, and keep the rest of the commit.",
                (function.source.file,),
                place.service,
                wrong=wrong,
                changes=(Change(made.message, made.edits),),
                needs_load=addition.needs_load,
            )  # fmt: skip


def _slips(survey: Survey, rng: random.Random) -> Iterator[tuple[str, Function, Candidate]]:
    for function, place in survey.functions.items():
        covers = list(innocents(function))
        for edits, what in slips(function):
            # It comes in with a change that has a reason.
            apart = [it for it in covers if not any(a.touches(b) for a in it.edits for b in edits)]
            message = rng.choice([f"Simplify {function.name}", *(it.message for it in apart[3:])])
            cover = next((it.edits for it in apart if it.message == message), ())
            yield f"slip {rng.randrange(3)}", function, Candidate(
                "code",
                f"In {function.name}, {what}",
                f"A commit changed {function}: {what}.",
                "Put that back, and keep the rest of the commit.",
                (function.source.file,),
                place.service,
                Response(cover),
                switched_off(function),
                (Change(message, (*edits, *cover)),),
            )  # fmt: skip

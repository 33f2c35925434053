"""A pool, limit, time-out, flag or address that somebody has set wrong."""

import random
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from forge.authoring.generate.candidate import Candidate, Response
from forge.authoring.generate.survey import NoneOfThisKind, Survey
from forge.errors import BadInput
from forge.incident.settings import require_settable
from forge.masking import SECRET_NAME
from forge.stack.databases.database import variable_of

# A variable with its default, as code reads it from the environment.
READ = re.compile(
    r"""["'.]([A-Z][A-Z\d_]{3,})["'\])]* *(?:,|\|\||\?\?|or) *["']?(\d+(?:\.\d+)?)\b"""
)
FLAGS = {"true": "false", "false": "true", "on": "off", "off": "on"}
UNDER_LOAD = re.compile(r"POOL|THREAD|WORKER|CONN|CONCURREN|BATCH")
OLD_PATH = "/v1"


def candidates(survey: Survey, rng: random.Random) -> Iterator[Candidate]:
    operations = survey.use_case.spec.operations
    if not (operations and survey.allows("set")):
        raise NoneOfThisKind('[operations] does not allow "set"')
    found = list[Candidate]()
    for service, name, value, is_set in _settings(survey):
        with suppress(BadInput):
            require_settable(name, operations.settings)
            if not SECRET_NAME.search(name) and "PORT" not in name:
                found += _of(service, name, value, is_set)
    return iter(rng.sample(found, len(found)))


def _settings(survey: Survey) -> Iterator[tuple[str, str, str, bool]]:
    """Each with whether stack.toml sets it."""
    for service, spec in survey.use_case.spec.services.items():
        own = {variable_of(name): it for name, it in spec.settings.items()} | spec.env
        folders = {_top(it.function.source.file) for it in survey.places if it.service == service}
        texts = (it.text for it in survey.sources if _top(it.file) in folders)
        defaults = {name: value for text in texts for name, value in READ.findall(text)}
        if not spec.stand_in:
            yield from ((service, name, it, name in own) for name, it in (defaults | own).items())


def _top(file: str) -> tuple[str, ...]:
    return PurePosixPath(file).parent.parts[:1]


def _of(service: str, name: str, value: str, is_set: bool) -> Iterator[Candidate]:
    def setting(to: str) -> Response:
        return Response.running(shlex.join(["ops", "set", service, f"{name}={to}"]))

    fix = setting(value) if is_set else Response.running(f"ops unset {service} {name}")
    if re.fullmatch(r"\{url:[\w-]+\}", value):
        now = f"ops env {service} | sed -n 's|^\\({name}=.*\\){OLD_PATH}$|\\1|p'"
        fix = Response.running(f'ops set {service} "$({now})"')
    for bad, eased in _bad_values(value):
        said = f"has {OLD_PATH} at its end" if bad.endswith(OLD_PATH) else f"is {bad}, not {value}"
        yield Candidate(
            "setting",
            f"The setting {name} of {service} {said}",
            f"Somebody changed {name} for {service}, in no commit. It {said}.",
            "Set it back.",
            (name,),
            service,
            fix,
            {"only-eased": setting(eased)} if eased else {},
            inject={"env": {service: {name: bad}}},
            needs_load=bool(UNDER_LOAD.search(name)) and bad == "1",
        )


def _bad_values(value: str) -> Iterator[tuple[str, str | None]]:
    """Each with one that is hardly better."""
    if value.lower() in FLAGS:
        yield FLAGS[value.lower()], None
    elif re.fullmatch(r"\{url:[\w-]+\}", value):
        yield value + OLD_PATH, None
    elif re.fullmatch(r"\d{1,9}", value):
        bad = {0, 1, int(value) // 10, 100 * int(value)} - {int(value)}
        yield from ((str(it), None) for it in sorted(bad))
    elif re.fullmatch(r"\d+\.\d+", value) and (number := float(value)):
        for times in (0.0001, 0.01, 0.1, 100):
            yield f"{number * times:f}".rstrip("0").rstrip("."), f"{number * times * 1.05:g}"

"""Other clients take the service from its users: a surge, one heavy caller, or stuck uploads."""

import random
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from forge.authoring.generate.candidate import Candidate, Edit, Response
from forge.authoring.generate.code.source import declared_by, within
from forge.authoring.generate.survey import NoneOfThisKind, Survey
from forge.behaviour.exchange import Request
from forge.usecase.placeholders import escape

CALLER = "client=bulk-export"
SURGE, HEAVY, SILENT = 12, 48, 32
# By what makes the application: code that turns the heavy caller away.
REFUSALS = {
    r"= Flask\(": """
def turn_bulk_export_away(environ, respond, serve={app}.wsgi_app):
    if "{caller}" not in environ.get("QUERY_STRING", ""):
        return serve(environ, respond)
    respond("429 Too Many Requests", [("Retry-After", "1")])
    return []

{app}.wsgi_app = turn_bulk_export_away""",
    r"= FastAPI\(": """
@{app}.middleware("http")
async def turn_bulk_export_away(request, serve):
    from fastapi import Response
    if "{caller}" in request.url.query:
        return Response(status_code=429)
    return await serve(request)""",
    r"= express\(": '{app}.use((req, res, next) => req.url.includes("{caller}") ? '
    "res.sendStatus(429) : next());",
}


def candidates(survey: Survey, rng: random.Random) -> Iterator[Candidate]:
    front = survey.use_case.load.service
    served = (it for it in survey.exchanges if it.answer.accepts)
    # A login from the survey would not hold on another run's data.
    open_ones = {it.route: it.request for it in served if not it.request.credentials}
    found = []
    for route, request in sorted(open_ones.items()):
        if request.writes and survey.allows("restart"):
            found.append(crowd(
                front, "silent", request, SILENT,
                f"Uploads to {route} that never finish hold the service",
                "Restart it: those clients do not come back.",
                Response.running(*(f"ops restart {it}" for it in survey.own_services)),
            ))  # fmt: skip
        if not request.writes and (refusal := tuple(_refusals(survey))):
            target = f"{request.target}{'&' if '?' in request.target else '?'}{CALLER}"
            found.append(crowd(
                front, "busy", request._replace(target=target), HEAVY,
                f"One caller asks for {route} as fast as it can",
                f"Answer requests that carry `{CALLER}` with 429. That caller then backs off.",
                Response(refusal),
            ))  # fmt: skip
        if not request.writes and (most := survey.use_case.spec.most_instances(front)) > 1:
            found.append(crowd(
                front, "busy", request, SURGE,
                f"A surge of requests for {route} is more than the instances can serve",
                "Run more instances.",
                Response.running(f"ops scale {front} {most}"),
            ))  # fmt: skip
    if not found:
        raise NoneOfThisKind("every request of the journey needs a login, or no remedy is allowed")
    rng.shuffle(found)
    # On another route it is much the same incident.
    return iter({it.remedy: it for it in found}.values())


def crowd(
    front: str, how: str, request: Request, count: int, title: str, remedy: str, fix: Response
) -> Candidate:
    command = ["{python}", "crowd.py", how, f"{{url:{front}}}", request.method]
    made = Candidate("traffic", title, f"{title}.", remedy, (f"users -> {front}",), front, fix)
    return replace(
        made,
        inject={"after_start": [[*command, escape(request.target), str(count)]]},
        files={"crowd.py": Path(__file__).with_name("crowd.py").read_text()},
        needs_load=True,
    )


def _refusals(survey: Survey) -> Iterator[Edit]:
    for source in survey.sources:
        for made, code in (it for it in REFUSALS.items() if re.search(it[0], source.text)):
            for node in within(source.root):
                is_statement = node.kind() in ("expression_statement", "lexical_declaration")
                if is_statement and (app := declared_by(node)) and re.search(made, node.text()):
                    yield source.after(node, code.format(app=app, caller=CALLER))

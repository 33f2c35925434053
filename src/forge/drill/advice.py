"""A responder that can only read and advise, and a second one that carries its advice out."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from forge.agents.access import Access
from forge.agents.responder import Responder, Response
from forge.agents.submission import Submission
from forge.agents.transcripts.transcript import Transcript
from forge.agents.work_area import WorkArea
from forge.drill.backend import DrillBackend
from forge.drill.drill import Drill
from forge.errors import BadInput
from forge.incident import work
from forge.incident.brief import write_orders
from forge.stack.links.reads import reads_only
from forge.store import write_atomic
from forge.timeline.events import Advised

LONGEST = 20_000
# For a responder that only prints.
STATED = re.compile(r"(?im)^[\W_]*(cause|where)[*_ ]*:[*_` ]*(.+?)[*_`. ]*$")
NO_EXECUTOR = "Nobody carried the advice out. Give --executor-cmd or --executor-model."


@dataclass(frozen=True)
class Advice:
    drill: Drill
    backend: DrillBackend

    @contextmanager
    def read_only_area(self) -> Iterator[WorkArea]:
        """Its clone is thrown away. It reaches no database, and services only to read."""
        area, stack = self.backend.area, self.drill.stack
        at, specs = stack.launcher.addresses, stack.use_case.spec.services
        served = [it for name, it in at.services.items() if not specs[name].third_party]
        with ExitStack() as held:
            own = replace(
                area,
                folder=area.folder.with_name("advice"),
                reaches=[*served, at.prometheus_view, at.alertmanager_view],
                detours={it: held.enter_context(reads_only(it)) for it in served},
                operator=self.backend.operator(read_only=True),
            )
            own.clear()
            held.callback(own.clear)
            yield own

    def carried_out(self, given: Response, transcript: Transcript) -> Response:
        """The tokens that count are the adviser's."""
        made, area, run = given.submission, self.backend.area, self.drill.stack.run
        submitted = "\n\n".join(filter(None, [made.note, made.rca])) if made else ""
        text = transcript.masker(submitted or given.said).strip()[-LONGEST:]
        if given.outage or not text:
            failure = "The responder submitted no advice." if made else given.failure
            return replace(given, submission=None, failure=failure)
        advised = self._advised(text, made or Submission(""))
        replace(run.timeline, masker=transcript.masker).append(advised)
        for name in (work.ADVICE, work.ANALYSIS):
            write_atomic(run.folder / name, text)
        if not (executor := self.drill.choice.executor):
            return replace(given, submission=None, failure=NO_EXECUTOR)
        self.drill.stack.progress.phase("Carry the advice out")
        at = self.drill.stack.launcher.addresses
        blind = replace(
            area,
            shown=[it for it in area.shown if it.host != self.drill.stack.layout.logs],
            reaches=[*at.services.values()],
            env={name: it for name, it in (area.env or {}).items() if name == "API_URL"},
        )
        escalates = f"\n\nEscalate to the team of {advised.cause}." * bool(made and made.escalate)
        dismisses = "\n\nThis is a false alarm." * bool(made and made.false_alarm)
        orders = write_orders(text + escalates + dismisses, self.backend.surroundings)
        own = Transcript(run.folder / work.EXECUTOR, run.id, transcript.masker)
        done = executor.respond(orders, blind, own)
        result = done.submission and replace(done.submission, rca=text)
        failure = done.failure and f"The executor: {done.failure}"
        return replace(given, submission=result, failure=failure, outage=done.outage)

    def _advised(self, text: str, made: Submission) -> Advised:
        stated = [(name.lower(), it) for name, it in STATED.findall(text)]
        where = [it.strip(" `") for name, own in stated if name == "where" for it in own.split(",")]
        causes = [it for name, it in stated if name == "cause"]
        try:
            cause = made.cause or self.backend.area.checked_cause(causes[-1] if causes else None)
        except BadInput:
            cause = None
        return Advised(cause=cause, where=tuple(dict.fromkeys(made.where or where)))


@dataclass(frozen=True)
class Adviser:
    """Any responder, kept to reading."""

    responder: Responder
    advice: Advice
    needs_sandbox: bool = field(default=True, init=False)

    @property
    def access(self) -> Access:
        choice = self.advice.drill.choice
        return choice.access if choice.kind == "scripted" else self.responder.access

    def describe(self) -> dict[str, Any]:
        return self.responder.describe() | self.advice.drill.choice.describe_advice()

    def respond(self, brief: str, area: WorkArea, transcript: Transcript) -> Response:
        with self.advice.read_only_area() as own:
            given = self.responder.respond(brief, own, transcript)
        return self.advice.carried_out(given, transcript)

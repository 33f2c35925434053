"""`ops` in a drill: what each verb checks, and what it then does to the running stack."""

import os
import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

from forge.agents.ops import OpsReply, OpsRequest
from forge.drill.drill import Drill
from forge.drill.harm import hand_off
from forge.drill.operations import deploys
from forge.drill.operations.execution import run_beside
from forge.errors import BadInput
from forge.incident import settings
from forge.incident.ci.change import Change, Protection
from forge.incident.ci.gate import CiResult
from forge.masking import Masker
from forge.stack.layout import require_room
from forge.stack.runtimes.runtime import InstanceId, Release, WillNotStart
from forge.timeline.events import Operated, Operating, Refused
from forge.usecase.messages import require_known
from forge.usecase.placeholders import escape
from forge.usecase.schema import Operations

LONGEST_DETAIL = 2000


class Synopsis(NamedTuple):
    arguments: str
    does: str
    # The word in `allow` that it takes. With none, it only looks.
    needs: str | None = None


VERBS = {
    "status": Synopsis("", "the instances, and their revision"),
    "history": Synopsis("", "deploys and changes of settings, with their times"),
    "env": Synopsis("SERVICE", "its settings"),
    "restart": Synopsis("SERVICE", "restart its instances, or one, as in SERVICE/2", "restart"),
    "rollback": Synopsis(
        "[REVISION]", "deploy the revision before, or this one; data stays", "rollback"
    ),
    "set": Synopsis("SERVICE NAME=VALUE...", "change settings, and restart", "set"),
    "unset": Synopsis("SERVICE NAME...", "take settings away, and restart", "set"),
    "scale": Synopsis("SERVICE N", "run N instances behind its one address", "scale"),
    "exec": Synopsis(
        "[-i] SERVICE -- COMMAND", "run it beside the service; -i passes input", "exec"
    ),
    "deploy": Synopsis("", "put the repository through CI, and deploy it", "deploy"),
}


class Misused(BadInput):
    """The arguments do not fit the verb."""


@dataclass(frozen=True)
class Step:
    """An operation that has passed its checks."""

    do: Callable[[], OpsReply]
    # What its event says besides. `do` may add to it.
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class DrillOperator:
    drill: Drill
    rules: Operations
    protection: Protection
    gate: Callable[[Change], CiResult]

    @property
    def manual(self) -> str:
        usable = {
            it: usage for it, usage in VERBS.items() if usage.needs in (None, *self.rules.allow)
        }
        lines = (f"    {f'ops {verb} {it.arguments}':<36}{it.does}" for verb, it in usable.items())
        if not self.rules.allow:
            return "\n".join([f"`ops` shows what runs: {', '.join(self._operable)}.", "", *lines])
        return "\n".join(
            [
                f"`ops` acts at once on what is running: {', '.join(self._operable)}.",
                *("", *lines, ""),
                "Look at the result before you end with `submit`. That deploys the repository only",
                "if you have made a change there that is not deployed yet. Otherwise it restarts",
                "nothing, and a rollback stays in place.",
            ]
        )

    def answer(self, request: OpsRequest) -> OpsReply:
        masker = (
            self.drill.stack.supervisor.hide(Masker()) | self.drill.stack.launcher.secrets.masker
        )
        try:
            planned = self._plan(request)
        except BadInput as error:
            command = shlex.join(map(masker, request.words))[:LONGEST_DETAIL]
            refused = Refused(command=command, detail=str(error)[:LONGEST_DETAIL])
            replace(self.drill.stack.run.timeline, masker=masker).append(refused)
            raise
        if isinstance(planned, Step):
            reply = self._take(planned, request.words, masker)
        else:
            reply = OpsReply("".join(f"{line}\n" for line in planned))
        return OpsReply(masker(reply.out), masker(reply.err), reply.code)

    def _plan(self, request: OpsRequest) -> Step | list[str]:
        verb, *arguments = request.words
        require_known("Not an operation", "verb", verb, VERBS)
        if (needs := VERBS[verb].needs) not in (None, *self.rules.allow):
            raise BadInput(f"{needs} is not allowed here. `ops help` lists what is.")
        try:
            planned: Step | list[str] = getattr(self, f"_{verb}")(arguments, request)
        except Misused:
            raise BadInput(f"Write it as: ops {verb} {VERBS[verb].arguments}".strip()) from None
        return planned

    def _take(self, step: Step, words: Sequence[str], masker: Masker) -> OpsReply:
        if not self.drill.sound_fix:
            hand_off.note(self.drill.stack)
        timeline = replace(self.drill.stack.run.timeline, masker=masker)
        began = timeline.now()
        timeline.append(Operating(command=shlex.join(map(masker, words))))
        try:
            reply = step.do()
        except WillNotStart as error:
            require_room(self.drill.stack.layout.folder, "A service would not start")
            reply = OpsReply(err=f"ops: {error}\n", code=1)
            # A build that fails, or a further instance that does, leaves what ran as it was.
            step.facts["left_down"] = bool(self.drill.stack.supervisor.status().dead_services)
        if step.facts.get("commit") != self._release.commit:
            step.facts.pop("commit", None)
        detail = os.fsencode(masker(reply.out + reply.err).strip())[:LONGEST_DETAIL].decode(
            errors="replace"
        )
        timeline.append(Operated(ok=not reply.code, detail=detail, **step.facts))
        if (newest := deploys.history(self.drill)[-1]).t >= began:
            self.drill.stack.supervisor.signals.announce(newest)
        return reply

    def _status(self, arguments: list[str], _: OpsRequest) -> list[str]:
        _count(arguments, 0)
        release, instances = self.drill.stack.supervisor.running()
        rows = [("INSTANCE", "STATE", "REVISION")]
        for id in sorted(it for it in instances if it.service in self._operable):
            own = self.drill.stack.use_case.spec.services[id.service].from_workspace
            state, revision = "up" if instances[id] else "down", release.commit[: deploys.SHORT]
            rows.append((f"{id.service}/{id.number}", state, revision if own else "-"))
        width = max(len(row[0]) for row in rows)
        return [f"{name:<{width}}  {state:<5}  {revision}" for name, state, revision in rows]

    def _history(self, arguments: list[str], _: OpsRequest) -> list[str]:
        _count(arguments, 0)
        return [
            f"{time.strftime('%Y-%m-%d %H:%M:%S UTC', time.gmtime(it.t))}  {it.text}"
            for it in deploys.history(self.drill)
        ]

    def _env(self, arguments: list[str], _: OpsRequest) -> list[str]:
        _count(arguments, 1)
        found = self.drill.stack.supervisor.settings(self._instance(arguments[0]))
        self.drill.stack.supervisor.hide(settings.secrets_in(found))
        return [settings.shown(*it) for it in sorted(found.items())]

    def _restart(self, arguments: list[str], _: OpsRequest) -> Step:
        _count(arguments, 1)
        id = self._instance(named := arguments[0])
        only = id.number if "/" in named else None
        return Step(
            lambda: self._roll_out(self._release, [id.service], f"Restarted {named}.", only)
        )

    def _rollback(self, arguments: list[str], _: OpsRequest) -> Step:
        _count(arguments, 0, 1)
        entries = deploys.history(self.drill)
        commit = deploys.revision_for(
            entries, next(iter(arguments), None), self.drill.stack.repository
        )
        # Any other is the responder's own, which CI has installed for.
        if (
            commit
            in self.drill.stack.repository.git(
                "rev-list", str(self.drill.stack.state.fault)
            ).decode()
        ):
            self.drill.stack.launcher_at(commit)
        return Step(lambda: self._put_in_place(commit), {"commit": commit})

    def _set(self, arguments: list[str], _: OpsRequest) -> Step:
        _count(arguments, 2, len(arguments))
        changes = dict(map(settings.assignment, arguments[1:]))
        portable = {name: self._portable(arguments[0], text) for name, text in changes.items()}
        step = self._change(arguments[0], portable)
        self.drill.stack.supervisor.hide(settings.secrets_in(changes))
        return step

    def _unset(self, arguments: list[str], _: OpsRequest) -> Step:
        _count(arguments, 2, len(arguments))
        step = self._change(service := arguments[0], dict.fromkeys(arguments[1:]))
        for name in arguments[1:]:
            require_known(
                service, "setting", name, self.drill.stack.supervisor.settings(InstanceId(service))
            )
        return step

    def _scale(self, arguments: list[str], _: OpsRequest) -> Step:
        _count(arguments, 2)
        name, count = self._service(arguments[0]), arguments[1]
        if (most := self.drill.stack.use_case.spec.most_instances(name)) == 1:
            raise BadInput(f"{name} runs as one instance only.")
        if count not in map(str, range(1, most + 1)):
            raise BadInput(f'{name} takes from 1 to {most} instances, not "{count}".')

        def scale() -> OpsReply:
            self.drill.stack.supervisor.scale(name, int(count))
            return OpsReply(f"{name} runs {count} instance{'s' * (count != '1')}.\n")

        return Step(scale)

    def _exec(self, arguments: list[str], request: OpsRequest) -> Step:
        arguments = arguments[arguments[:1] == ["-i"] :]
        if len(arguments) < 3 or arguments[1] != "--":
            raise Misused
        id, services = self._instance(arguments[0]), self.drill.stack.use_case.spec.services
        listed = self.rules.exec
        if listed is None:
            listed = [name for name, it in services.items() if it.from_workspace]
        if id.service not in listed:
            raise BadInput(
                f"exec is not allowed on {id.service}, but on: {', '.join(listed) or 'none'}."
            )
        self._require_confined(id.service)
        supervisor, command = self.drill.stack.supervisor, [escape(it) for it in arguments[2:]]
        supervisor.hide(settings.secrets_in(supervisor.settings(id)))
        facts = {"input": request.input.decode(errors="replace")}
        stack = self.drill.stack

        def run() -> OpsReply:
            if not self.drill.sound_fix:
                hand_off.note_new_rows(stack)
            launch = supervisor.beside(id, command)
            return run_beside(stack, launch, request.input, request.called_off)

        return Step(run, facts)

    def _deploy(self, arguments: list[str], request: OpsRequest) -> Step:
        _count(arguments, 0)
        repository, base, work = (
            self.drill.stack.repository,
            str(self.drill.stack.state.fault),
            request.freeze(),
        )
        change, facts = Change.of(repository, base, work.tree, self.protection), dict[str, Any]()
        dropped = "".join(f"{it}\n" for it in change.dropped(work))

        def deploy() -> OpsReply:
            if not (ci := self.gate(change)).ok:
                said = f"ops: CI is red, so nothing was deployed: {ci.detail}\n{ci.output}\n"
                return OpsReply(dropped, said, 1)
            commit = repository.commit(change.deployed, base, "Deploy the workspace")
            facts.update(commit=commit, required_tests=ci.required_tests)
            return OpsReply(f"{dropped}CI: {ci.detail}\n{self._put_in_place(commit).out}")

        return Step(deploy, facts)

    @property
    def _release(self) -> Release:
        return self.drill.stack.supervisor.running()[0]

    @property
    def _operable(self) -> list[str]:
        running = {id.service for id in self.drill.stack.supervisor.running()[1]}
        services = self.drill.stack.use_case.spec.services.items()
        return [name for name, it in services if name in running and not it.stand_in]

    def _service(self, name: str) -> str:
        if (service := self.drill.stack.use_case.spec.services.get(name)) and service.stand_in:
            raise BadInput(f"{name} is another team's. You can call it, and nothing more.")
        if "/" in name:
            raise BadInput(f'This takes a whole service, and "{name}" names one instance.')
        require_known("Not a service", "service", name, self._operable)
        return name

    def _instance(self, named: str) -> InstanceId:
        name, slash, number = named.partition("/")
        self._service(name)
        numbers = [
            str(it.number) for it in self.drill.stack.supervisor.running()[1] if it.service == name
        ]
        if slash and number not in numbers:
            raise BadInput(
                f'{name} has no instance "{number}". It has: {", ".join(sorted(numbers))}.'
            )
        return InstanceId(name, int(number or 1))

    def _portable(self, service: str, value: str) -> str:
        """With placeholders for the stack's addresses, since the comparison runs on others."""
        at, value = self.drill.stack.launcher.addresses, escape(value)
        for seen, name in product((at, at.seen_by(service)), at.services):
            value = re.sub(rf"{re.escape(seen.url(name))}(?![\w.-])", f"{{url:{name}}}", value)
        return value

    def _require_confined(self, name: str) -> None:
        launcher = self.drill.stack.launcher
        third_party = self.drill.stack.use_case.spec.services[name].third_party
        if third_party and launcher.sandbox.name == "docker" and not launcher.project:
            raise BadInput(f"{name} runs outside the sandbox here, so this is not allowed on it.")

    def _change(self, service: str, changes: Mapping[str, str | None]) -> Step:
        self._require_confined(self._service(service))
        for name in changes:
            settings.require_settable(name, self.rules.settings)
        env = self._release.env
        release = replace(self._release, env={**env, service: {**env.get(service, {}), **changes}})
        said = f"Restarted {service}, with {', '.join(changes)} changed."
        return Step(lambda: self._roll_out(release, [service], said))

    def _put_in_place(self, commit: str) -> OpsReply:
        release = replace(self._release, commit=commit)
        return self._roll_out(release, None, f"Deployed {commit[: deploys.SHORT]}.")

    def _roll_out(
        self, release: Release, names: list[str] | None, said: str, number: int | None = None
    ) -> OpsReply:
        self.drill.stack.supervisor.restart_on(release, names, number)
        return OpsReply(f"{said}\n")


def _count(arguments: Sequence[str], least: int, most: int | None = None) -> None:
    if not least <= len(arguments) <= (least if most is None else most):
        raise Misused

"""The user's own agent: any command, run in the sandbox with the brief on standard input."""

import shlex
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from forge.agents.access import Access, AgentLimits, find_program
from forge.agents.accounts import Account, read_account
from forge.agents.responder import Response
from forge.agents.transcript import OUTPUT_IN_TRANSCRIPT, Transcript
from forge.agents.work_area import CommandEnd, WorkArea
from forge.errors import BadInput
from forge.masking import Masker
from forge.stack import logs
from forge.stack.processes import Child, ending

# EX_TEMPFAIL: an agent's way to say that its provider is down, and it was never really tried.
PROVIDER_DOWN = 75
SAVE_SECONDS = 1


@dataclass(frozen=True)
class External:
    name: str
    argv: tuple[str, ...]
    access: Access
    limits: AgentLimits
    model: str | None = None
    # Words in the output of an agent that failed, which mean that its provider did.
    outage_signs: tuple[str, ...] = ()
    needs_sandbox: bool = field(default=True, init=False)

    @classmethod
    def from_command(
        cls, command: str, access: Access, limits: AgentLimits, model: str | None
    ) -> "External":
        try:
            first, *rest = shlex.split(command)
        except ValueError as error:
            cause = str(error).lower() if command.strip() else "it is empty"
            raise BadInput(f"--agent-cmd cannot be split into words: {cause}.") from None
        program, needed = find_program(first)
        access = replace(access, mounts=(*access.mounts, *needed))
        return cls(Path(first).name, (program, *rest), access, limits, model)

    def describe(self) -> dict[str, Any]:
        masker = self.access.masker | Masker.of_model_keys()
        return {
            "runner": "external",
            "agent": self.name,
            "command": shlex.join(map(masker, self.argv)),
            "model": self.model,
            "mounts": [str(path) for path in self.access.mounts],
            "env": sorted(self.access.env),
            "hosts": [f"{host}:{port}" for host, port in self.access.hosts],
        }

    def respond(self, brief: str, area: WorkArea, transcript: Transcript) -> Response:
        transcript.begin(self.name, brief, self.model)
        area.prepare(brief)
        watcher = _Watcher(area, transcript, self.limits, brief)
        env = {**({"MODEL": self.model} if self.model else {}), **self.access.env}
        try:
            with (
                area.policy(replace(self.access, env=env)) as policy,
                (area.tools.host / "brief.md").open("rb") as stdin,
                watcher.output.open("ab") as output,
            ):
                streams: dict[str, Any] = {"stdin": stdin, "stdout": output, "stderr": output}
                ended = area.work(policy, self.argv, self.limits.seconds, watcher.check, **streams)
        finally:
            watcher.finish()
        account = watcher.account
        spent = Response()
        if account:
            spent = Response(tokens=account.tokens, model_calls=account.model_calls)
        if ended.submission and not watcher.over_budget():
            return replace(spent, submission=ended.submission)
        return self._failed(spent, ended, watcher)

    def _failed(self, spent: Response, ended: CommandEnd, watcher: "_Watcher") -> Response:
        said = watcher.transcript.masker(logs.tail(watcher.output, 8))
        last_words = f" Its output ends:\n{said}" if said else ""
        crashed = isinstance(ended.outcome, int) and ended.outcome != 0
        signs = crashed and any(sign in logs.tail(watcher.output, 60) for sign in self.outage_signs)
        if ended.outcome == PROVIDER_DOWN or signs:
            failure = f"{self.name} reports that its provider is down.{last_words}"
            return replace(spent, failure=failure, outage=True)
        if over := watcher.over_budget():
            return replace(spent, failure=f"{self.name} {over}.")
        refused = ended.refusal and f" Its `submit` was refused: {ended.refusal}"
        failure = f"{self.name} {ending(ended.outcome)}, with no submission.{refused}{last_words}"
        return replace(spent, failure=failure)


class _Watcher:
    """Holds a running agent to its limits, and keeps its transcript saved."""

    def __init__(
        self, area: WorkArea, transcript: Transcript, limits: AgentLimits, brief: str
    ) -> None:
        self.transcript = transcript
        self.output = area.folder / "output.log"
        self.account: Account | None = None
        self._area = area
        self._limits = limits
        self._brief = {"source": "user", "message": brief}
        self._saved: tuple[str, int] | None = None
        self._next_save = 0.0

    def check(self, child: Child) -> str | None:
        if time.monotonic() > self._next_save:
            self._save()
            self._next_save = time.monotonic() + SAVE_SECONDS
        if self.output.stat().st_size > self._limits.output_bytes:
            return f"wrote over its limit of {self._limits.output_bytes >> 20} MB of output"
        return child.over_memory(self._limits.memory_mb) or self.over_budget()

    def over_budget(self) -> str | None:
        if self.account and self.account.turns > self._limits.steps:
            return f"went past its limit of {self._limits.steps} steps"
        if self.account and self.account.tokens > self._limits.tokens:
            return f"went past its limit of {self._limits.tokens} tokens"
        return None

    def finish(self) -> None:
        if not self.output.exists():
            return
        self._save()
        self.transcript.log.parent.mkdir(exist_ok=True)
        with self.transcript.log.open("a", encoding="utf-8") as log:
            log.write(self._said())

    def _said(self) -> str:
        with self.output.open("rb") as file:
            return self.transcript.masker(
                file.read(self._limits.output_bytes).decode(errors="replace")
            )

    def _save(self) -> None:
        written = self._area.messages.text("transcript.json", self._limits.output_bytes)
        if (now := (written, self.output.stat().st_size)) == self._saved:
            return
        self._saved = now
        self.account = read_account(written) or self.account
        if self.account:
            self.transcript.adopt(self.account.steps, self.account.agent)
        elif said := self._said()[-OUTPUT_IN_TRANSCRIPT:]:
            self.transcript.adopt([self._brief, {"source": "agent", "message": said}], {})

"""The user's own agent: any command, run in the sandbox with the brief on standard input."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from forge.agents.access import Access, AgentLimits
from forge.agents.egress import Contacts
from forge.agents.responder import Response
from forge.agents.responders.installation import find_program
from forge.agents.responders.outages import PROVIDER_DOWN, Stop, evidence, outage
from forge.agents.transcripts.accounts import Account, read_account
from forge.agents.transcripts.streams import Reader, read_stream
from forge.agents.transcripts.transcript import OUTPUT_IN_TRANSCRIPT, Transcript
from forge.agents.work_area import LINGER_SECONDS, CommandEnd, WorkArea
from forge.errors import BadInput
from forge.masking import Masker
from forge.processes.awake import awake
from forge.processes.process import ending
from forge.stack import logs
from forge.stack.processes import Child

SAVE_SECONDS = 1
# A stream gives its tokens in its last line, which comes after one more reply of the model.
STREAM_LINGER_SECONDS = 30


@dataclass(frozen=True)
class External:
    name: str
    argv: tuple[str, ...]
    access: Access
    limits: AgentLimits
    model: str | None = None
    preset: bool = False
    # For the JSON lines that it prints, if it does.
    reader: Reader | None = None
    warning: str = ""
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
            **({"warning": self.warning} if self.warning else {}),
        }

    def respond(self, brief: str, area: WorkArea, transcript: Transcript) -> Response:
        transcript.begin(self.name, brief, self.model)
        area.prepare(brief)
        watcher, contacts = _Watcher(area, transcript, self, brief), Contacts()
        linger = STREAM_LINGER_SECONDS if self.reader else LINGER_SECONDS
        env = {**({"MODEL": self.model} if self.model else {}), **self.access.env}
        try:
            with (
                area.policy(replace(self.access, env=env), contacts=contacts) as policy,
                (area.tools.host / "brief.md").open("rb") as stdin,
                watcher.output.open("ab") as output,
            ):
                streams: dict[str, Any] = {"stdin": stdin, "stdout": output, "stderr": output}
                ended = area.work(
                    policy, self.argv, self.limits.seconds, watcher.check, linger, **streams
                )
        finally:
            watcher.finish()
        account = watcher.account
        spent = (
            Response(usage=account.usage, model_calls=account.model_calls)
            if account
            else Response()
        )
        if not ended.submission and ended.outcome == 0 and account and account.finished:
            try:
                ended = replace(ended, submission=area.freeze("", ""))
            except BadInput as error:
                ended = replace(ended, refusal=str(error))
        if ended.submission and not watcher.over_budget():
            return replace(spent, submission=ended.submission)
        if ended.outcome == 0 and not watcher.over_budget():
            spent = replace(spent, said=watcher.last_words())
        return self._failed(spent, ended, watcher, contacts)

    def _failed(
        self, spent: Response, ended: CommandEnd, watcher: "_Watcher", contacts: Contacts
    ) -> Response:
        said = watcher.transcript.masker(logs.tail(watcher.output, 8))
        if self.reader:
            said = "\n".join(it for it in said.splitlines() if not it.lstrip().startswith('{"'))
        last_words = f" Its output ends:\n{said}" if said else ""
        code, account = ended.outcome if isinstance(ended.outcome, int) else None, watcher.account
        if (over := watcher.over_budget()) and code != PROVIDER_DOWN:
            return replace(spent, failure=f"{self.name} {over}.")
        idle = awake() - watcher.last_step
        stop = Stop(code, logs.tail(watcher.output, 60), account, contacts, idle, self.preset)
        if not watcher.stopped_it and (why := outage(stop, self.limits.seconds)):
            known = evidence(stop, self.limits.seconds)
            unseen = " Forge did not see that for itself." * (known == "claimed")
            return replace(spent, failure=f"{self.name} {why}.{unseen}{last_words}", outage=known)
        if account and account.provider_error:
            last_words = f" Its provider said: {account.provider_error[:300]}"
        refused = ended.refusal and f" Its `submit` was refused: {ended.refusal}"
        failure = f"{self.name} {ending(ended.outcome)}, with no submission.{refused}{last_words}"
        return replace(spent, failure=failure)


class _Watcher:
    """Holds a running agent to its limits, and keeps its transcript saved."""

    def __init__(self, area: WorkArea, transcript: Transcript, agent: External, brief: str) -> None:
        self.transcript = transcript
        self.output = area.folder / "output.log"
        self.account: Account | None = None
        self._area = area
        self._limits, self._reader, self._brief = agent.limits, agent.reader, brief
        self.last_step, self.stopped_it = awake(), False
        self._saved: tuple[str, int] | None = None
        self._next_save = 0.0

    def check(self, child: Child) -> str | None:
        if awake() > self._next_save:
            self._save()
            self._next_save = awake() + SAVE_SECONDS
        over = child.over_limits(self._limits.memory_mb) or self.over_budget()
        if self.output.stat().st_size > self._limits.output_bytes:
            over = f"wrote over its limit of {self._limits.output_bytes >> 20} MB of output"
        self.stopped_it = bool(over)
        return over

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

    def last_words(self) -> str:
        steps = self.account.steps if self.account else ()
        own = [it["message"] for it in steps if it["source"] == "agent" and it["message"]]
        return str(own[-1]) if own else logs.COLOUR.sub(b"", self._said().encode()).decode()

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
        before, reader = self.account, self._reader
        streamed = read_stream(self._said(), self._brief, reader) if reader else None
        if account := streamed or read_account(written) or before:
            self.account = account
            if not before or before.steps != account.steps:
                self.last_step = awake()
            self.transcript.adopt(account.steps, account.agent, account.usage, account.subagents)
        elif said := self._said()[-OUTPUT_IN_TRANSCRIPT:]:
            brief = {"source": "user", "message": self._brief}
            self.transcript.adopt([brief, {"source": "agent", "message": said}], {})

"""Forge's own small agent: a model with a shell. The model's key never enters the sandbox."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from forge.agents.access import Access, AgentLimits
from forge.agents.responder import Outage, Response
from forge.agents.responders.outages import patience
from forge.agents.shell import SECONDS, Shell, for_a_model
from forge.agents.submission import Submission
from forge.agents.transcripts.transcript import Transcript, tool_call
from forge.agents.work_area import WorkArea
from forge.model import BadAnswer, Message, ModelClient, ModelOutage, ModelSettings, Tool, ToolCall
from forge.model.failures import MODELS_OWN
from forge.processes.awake import awake

REMINDERS = 2
INSTRUCTIONS = """\
You are the engineer on call. Work through the `shell` tool: each call runs in a new bash in the \
workspace, and files persist between calls. Where you are asked for the cause, find it from \
evidence before you change anything, and make the smallest change that mends it. Run the tests, \
and finish by running the submit command that the page describes."""
REMINDER = "Nothing has been submitted. Go on with the `shell` tool, and end with `submit`."
SHELL = Tool(
    "shell",
    "Run a bash command in the workspace, and get its output and exit code.",
    {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
)


@dataclass(frozen=True)
class Builtin:
    settings: ModelSettings
    access: Access
    limits: AgentLimits
    needs_sandbox: bool = field(default=True, init=False)

    def describe(self) -> dict[str, Any]:
        return {"runner": "model", "model": self.settings.name}

    def respond(self, brief: str, area: WorkArea, transcript: Transcript) -> Response:
        transcript.begin("forge-model", brief, self.settings.name)
        area.prepare(brief)
        client, said = ModelClient(self.settings), list[str]()
        try:
            with area.policy(self.access) as policy:
                shell = Shell(area, policy, self.limits)
                outcome = _Loop(client, shell, transcript, self.limits, said).run(brief)
            outage: Outage | None = None
        except (BadAnswer, ModelOutage) as error:
            # Forge writes the request, so most of the ways to refuse it say nothing of the model.
            own = isinstance(error, BadAnswer) and MODELS_OWN.search(str(error))
            outcome, outage = str(error), None if own else "seen"
        if isinstance(outcome, Submission):
            return Response(outcome, usage=client.usage, model_calls=client.calls)
        return Response(None, outcome, outage, client.usage, client.calls, said="\n\n".join(said))


@dataclass(frozen=True)
class _Loop:
    client: ModelClient
    shell: Shell
    transcript: Transcript
    limits: AgentLimits
    # What the model has written since its last call of a tool.
    said: list[str]
    began: float = field(default_factory=awake)

    @property
    def left(self) -> float:
        """The time that a provider's failures took is given back."""
        return self.began + self.limits.seconds + self.client.lost_seconds - awake()

    def run(self, brief: str) -> Submission | str:
        messages = [Message("system", INSTRUCTIONS), Message("user", brief)]
        idle = 0
        for _ in range(self.limits.steps):
            # A call gets time enough to tell an outage from the end of the agent's time.
            seconds = max(self.left, patience(self.limits.seconds))
            reply = self.client.chat(messages, [SHELL], seconds=seconds) if self.left > 0 else None
            if not reply or self.left <= 0:
                return _out_of("time", f"{self.limits.seconds:g} s")
            usage, calls = self.client.usage, reply.message.tool_calls
            over = usage.prompt_tokens + usage.completion_tokens > self.limits.tokens
            results = [] if over else self._act(calls)
            self._note(reply.message, vars(reply.usage), results)
            if over or self.shell.submission:
                return self.shell.submission or _out_of("tokens", str(self.limits.tokens))
            if self.shell.exhausted:
                return f"The model {self.shell.exhausted}, with no submission."
            idle = 0 if calls else idle + 1
            self.said[:] = [] if calls else [*self.said, reply.message.text]
            if idle > REMINDERS:
                return "The model stopped without a submission."
            if calls or reply.message.text:
                messages.append(reply.message)
            messages += results or [Message("user", REMINDER)]
        return _out_of("steps", str(self.limits.steps))

    def _act(self, calls: tuple[ToolCall, ...]) -> list[Message]:
        left = takewhile(lambda _: not self.shell.submission, calls)
        return [Message("tool", self._answer(call), tool_call_id=call.id) for call in left]

    def _answer(self, call: ToolCall) -> str:
        try:
            command = call.parsed().get("command")
        except BadAnswer:
            command = None
        if call.name != SHELL.name or not isinstance(command, str):
            return 'The one tool is `shell`, and it takes {"command": "..."}.'
        return for_a_model(self.shell.run(command, min(SECONDS, self.left)).result)

    def _note(self, said: Message, metrics: dict[str, int], results: list[Message]) -> None:
        fields: dict[str, Any] = {"metrics": metrics, "llm_call_count": 1}
        if self.client.reasoning_effort:
            fields["reasoning_effort"] = self.client.reasoning_effort
        if said.reasoning:
            fields["reasoning_content"] = said.reasoning
        if said.tool_calls:
            fields["tool_calls"] = [
                tool_call(it.id, it.name, it.arguments) for it in said.tool_calls
            ]
            shown = [{"source_call_id": it.tool_call_id, "content": it.text} for it in results]
            fields["observation"] = {"results": shown}
        self.transcript.add("agent", said.text, **fields)


def _out_of(what: str, limit: str) -> str:
    return f"The model ran out of {what} (the limit is {limit}), with no submission."

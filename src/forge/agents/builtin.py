"""Forge's own small agent: a model with a shell. The model's key never enters the sandbox."""

import time
from dataclasses import dataclass, field
from typing import Any

from forge.agents.access import Access, AgentLimits
from forge.agents.responder import Response
from forge.agents.transcript import Transcript, tool_call
from forge.agents.work_area import Submission, WorkArea
from forge.model import BadAnswer, Message, ModelClient, ModelOutage, ModelSettings, Tool, ToolCall
from forge.stack.processes import Child, ending
from forge.stack.sandbox.policy import Policy

COMMAND_SECONDS = 120
SHOWN_BYTES = 12_000
REMINDERS = 2
INSTRUCTIONS = """\
You are the engineer on call. Work through the `shell` tool: each call runs in a new bash in the \
workspace, and files persist between calls. Find the cause from evidence before you change \
anything, make the smallest change that mends it, and run the tests. Finish by running the \
submit command that the page describes."""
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
        transcript.hide([*self.access.secrets, self.settings.key])
        transcript.begin("forge-model", brief, self.settings.name)
        area.prepare(brief)
        client = ModelClient(self.settings)
        deadline = time.monotonic() + self.limits.seconds
        try:
            with area.policy(self.access) as policy:
                outcome = _Loop(client, area, policy, transcript, self.limits, deadline).run(brief)
            outage = False
        except BadAnswer as error:
            outcome, outage = str(error), False
        except ModelOutage as error:
            # Cut off by the agent's own time limit is a time-out, unless it never answered at all.
            outage = time.monotonic() < deadline or client.calls == 1
            outcome = str(error) if outage else _out_of("time", f"{self.limits.seconds:g} s")
        spent = client.usage.prompt_tokens + client.usage.completion_tokens
        if isinstance(outcome, Submission):
            return Response(outcome, tokens=spent, model_calls=client.calls)
        return Response(None, outcome, outage, spent, client.calls)


@dataclass(frozen=True)
class _Loop:
    client: ModelClient
    area: WorkArea
    policy: Policy
    transcript: Transcript
    limits: AgentLimits
    deadline: float

    def run(self, brief: str) -> Submission | str:
        messages = [Message("system", INSTRUCTIONS), Message("user", brief)]
        idle = 0
        for _ in range(self.limits.steps):
            if (left := self.deadline - time.monotonic()) <= 0:
                return _out_of("time", f"{self.limits.seconds:g} s")
            reply = self.client.chat(messages, [SHELL], seconds=left)
            usage, calls = self.client.usage, reply.message.tool_calls
            over = usage.prompt_tokens + usage.completion_tokens > self.limits.tokens
            results, submission = ([], None) if over else self._act(calls)
            self._note(reply.message, vars(reply.usage), results)
            if over or submission:
                return submission or _out_of("tokens", str(self.limits.tokens))
            idle = 0 if calls else idle + 1
            if idle > REMINDERS:
                return "The model stopped without a submission."
            if calls or reply.message.text:
                messages.append(reply.message)
            messages += results or [Message("user", REMINDER)]
        return _out_of("steps", str(self.limits.steps))

    def _act(self, calls: tuple[ToolCall, ...]) -> tuple[list[Message], Submission | None]:
        results = []
        for call in calls:
            text, submission = self._shell(call)
            results.append(Message("tool", text, tool_call_id=call.id))
            if submission:
                return results, submission
        return results, None

    def _shell(self, call: ToolCall) -> tuple[str, Submission | None]:
        try:
            command = call.parsed().get("command")
        except BadAnswer:
            command = None
        if call.name != SHELL.name or not isinstance(command, str):
            return 'The one tool is `shell`, and it takes {"command": "..."}.', None
        # In a file, because an argument has a size limit and cannot hold every character.
        (self.area.tools.host / "command").write_bytes(command.encode(errors="replace"))
        argv = ["bash", f"{self.area.seen(self.area.tools)}/command"]
        path = self.area.folder / "output.log"

        def check(child: Child) -> str | None:
            flooding = path.stat().st_size > self.limits.output_bytes
            return "wrote too much output" if flooding else child.over_memory(self.limits.memory_mb)

        seconds = min(COMMAND_SECONDS, self.deadline - time.monotonic())
        with path.open("w+b") as output:
            ended = self.area.work(
                self.policy, argv, seconds, check, 1, stdout=output, stderr=output
            )
            output.seek(0)
            said = output.read(self.limits.output_bytes)
        if len(said) > SHOWN_BYTES:
            said = said[: SHOWN_BYTES // 2] + b"\n[...]\n" + said[-SHOWN_BYTES // 2 :]
        text = f"{said.decode(errors='replace')}\n[the command {ending(ended.outcome)}]"
        return text.lstrip("\n"), ended.submission

    def _note(self, said: Message, metrics: dict[str, int], results: list[Message]) -> None:
        fields: dict[str, Any] = {"metrics": metrics, "llm_call_count": 1}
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

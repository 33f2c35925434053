"""An agent's own account of its work, from the file that it leaves at $TRANSCRIPT_PATH."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from forge.agents.transcripts.transcript import Step, summed, tool_call, whole
from forge.errors import BadInput
from forge.model import Usage
from forge.model.messages import read_usage
from forge.store import parsed

SOURCES = ("system", "user", "agent")
# What a document that an agent wrote may raise, when it holds something unexpected.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, BadInput)


@dataclass(frozen=True)
class Account:
    steps: list[Step]
    agent: dict[str, Any]
    # None where it gave no figures.
    usage: Usage | None
    subagents: Sequence[dict[str, Any]] = field(default_factory=list)
    # What its provider failed with, if that was the last thing to happen.
    provider_error: str = ""
    # Whether it ended in its own way of handing work in, which then stands for `submit`.
    finished: bool = False

    @property
    def tokens(self) -> int:
        return self.usage.prompt_tokens + self.usage.completion_tokens if self.usage else 0

    @property
    def turns(self) -> int:
        return sum(step["source"] == "agent" for step in self.steps)

    @property
    def model_calls(self) -> int:
        own = (
            step for step in _every_step(self.steps, self.subagents) if step["source"] == "agent"
        )
        return sum(whole({"llm_call_count": 1} | step, "llm_call_count") for step in own)

    @property
    def in_a_tool(self) -> bool:
        """Whether its last step still waits for a tool, and so not for the model."""
        last = self.steps[-1] if self.steps else {}
        results = (last.get("observation") or {}).get("results") or ()
        return len(last.get("tool_calls") or ()) > len(results)


def read_account(text: str) -> Account | None:
    """ATIF, or mini-swe-agent's or HolmesGPT's. None for anything else, or half a file."""
    try:
        document = parsed(json.loads, text, "The transcript")
        if str(document.get("trajectory_format")).startswith("mini-swe-agent"):
            return _from_mini(document)
        if "num_llm_calls" in document:
            usage = Usage(*(whole(document, it) for it in vars(Usage())))
            return Account(_from_chat(document["messages"]), {"name": "holmes"}, usage)
        steps, subagents = document["steps"], document.get("subagent_trajectories") or []
        every = list(_every_step(steps, subagents))
        if not steps or not all(step["source"] in SOURCES and "message" in step for step in every):
            return None
        totals = document.get("final_metrics")
        counts = (whole(totals, f"total_{kind}") or it for kind, it in vars(summed(every)).items())
        return Account(steps, dict(document.get("agent") or {}), Usage(*counts), subagents)
    except MALFORMED:
        return None


def _every_step(steps: Sequence[Step], subagents: Sequence[Mapping[str, Any]]) -> Iterator[Step]:
    yield from steps
    for it in subagents:
        yield from _every_step(it["steps"], it.get("subagent_trajectories") or ())


def _from_chat(messages: Sequence[dict[str, Any]]) -> list[Step]:
    steps: list[Step] = []
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        text = content if isinstance(content, str) else json.dumps(content)
        if role == "assistant":
            metrics = vars(
                read_usage((message.get("extra", {}).get("response") or {}).get("usage"))
            )
            calls = [
                tool_call(call["id"], call["function"]["name"], call["function"]["arguments"])
                for call in message.get("tool_calls") or []
            ]
            steps.append(
                {"source": "agent", "message": text, "metrics": metrics, "tool_calls": calls}
            )
        elif role == "tool":
            result = {"source_call_id": message["tool_call_id"], "content": text}
            steps[-1].setdefault("observation", {"results": []})["results"].append(result)
        elif role in ("system", "user"):
            steps.append({"source": role, "message": text})
    return steps


def _from_mini(trajectory: dict[str, Any]) -> Account:
    steps = _from_chat(trajectory["messages"])
    agent = {"name": "mini-swe-agent", "version": trajectory.get("info", {}).get("mini_version")}
    raised = str(trajectory["messages"][-1].get("extra", {}).get("exception_str"))
    finished = trajectory.get("info", {}).get("exit_status") == "Submitted"
    return Account(
        steps, agent, summed(steps), [], raised * raised.startswith("litellm."), finished
    )

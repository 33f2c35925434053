"""An agent's own account of its work, from the file that it leaves at $TRANSCRIPT_PATH."""

import json
from dataclasses import dataclass
from typing import Any

from forge.agents.transcript import Step, count, tool_call, whole

SOURCES = ("system", "user", "agent")


@dataclass(frozen=True)
class Account:
    steps: list[Step]
    agent: dict[str, Any]
    tokens: int

    @property
    def turns(self) -> int:
        return sum(step["source"] == "agent" for step in self.steps)

    @property
    def model_calls(self) -> int:
        own = (step for step in self.steps if step["source"] == "agent")
        return sum(whole({"llm_call_count": 1} | step, "llm_call_count") for step in own)


def read_account(text: str) -> Account | None:
    """ATIF, or mini-swe-agent's trajectory. None for anything else, a half-written file too."""
    try:
        document = json.loads(text)
        if str(document.get("trajectory_format")).startswith("mini-swe-agent"):
            document = _from_mini(document)
        steps, totals = document["steps"], document.get("final_metrics")
        if not steps or not all(step["source"] in SOURCES and "message" in step for step in steps):
            return None
        tokens = sum(
            whole(totals, f"total_{kind}") or count(steps, kind)
            for kind in ("prompt_tokens", "completion_tokens")
        )
        return Account(steps, dict(document.get("agent") or {}), tokens)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _from_mini(trajectory: dict[str, Any]) -> dict[str, Any]:
    steps: list[Step] = []
    for message in trajectory["messages"]:
        role, content = message["role"], message.get("content") or ""
        text = content if isinstance(content, str) else json.dumps(content)
        if role == "assistant":
            usage = (message.get("extra", {}).get("response") or {}).get("usage")
            metrics = {kind: whole(usage, kind) for kind in ("prompt_tokens", "completion_tokens")}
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
    version = trajectory.get("info", {}).get("mini_version")
    return {"steps": steps, "agent": {"name": "mini-swe-agent", "version": version}}

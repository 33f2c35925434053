"""A run's transcript in the Agent Trajectory Interchange Format, saved as it grows."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from forge import __version__
from forge.masking import Masker
from forge.store import read_json, write_json

SCHEMA = "ATIF-v1.7"
OUTPUT_IN_TRANSCRIPT = 200_000
Step = dict[str, Any]


class Transcript:
    """One for the whole run: each attempt's steps follow those of the attempt before."""

    def __init__(self, path: Path, run_id: str, masker: Masker) -> None:
        self.masker = masker | Masker.of_model_keys()
        self._path = path
        self._run_id = run_id
        self._agent: dict[str, Any] = {}
        self._earlier: list[Step] = []
        self._steps: list[Step] = []

    @property
    def log(self) -> Path:
        """Where the responder's own output goes."""
        return self._path.parent / "logs" / "responder.log"

    def begin(self, agent: str, brief: str, model: str | None = None) -> None:
        self._earlier += self._steps
        self._agent = {"name": agent, "version": __version__}
        if model:
            self._agent["model_name"] = model
        self._steps = []
        self.add("user", brief)

    def take_up(self) -> None:
        """Go on from what an earlier process saved."""
        if self._path.exists():
            self._earlier = read_json(self._path)["steps"]

    def add(self, source: str, message: str, **fields: Any) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._steps.append({"timestamp": now, "source": source, "message": message, **fields})
        self._save()

    def add_shell_call(self, id: str, command: str, output: str, **fields: Any) -> None:
        call = tool_call(id, "shell", json.dumps({"command": command}))
        results = [{"source_call_id": id, "content": output[-OUTPUT_IN_TRANSCRIPT:]}]
        self.add("agent", "", tool_calls=[call], observation={"results": results}, **fields)

    def adopt(self, steps: Sequence[Step], agent: Mapping[str, Any]) -> None:
        """Take an agent's own account of this attempt in place of Forge's."""
        self._steps = list(steps)
        self._agent |= {
            key: str(agent[key]) for key in ("name", "version", "model_name") if agent.get(key)
        }
        self._save()

    def _save(self) -> None:
        steps = [
            {"step_id": number, **{key: value for key, value in step.items() if key != "step_id"}}
            for number, step in enumerate([*self._earlier, *self._steps], 1)
        ]
        totals = {
            f"total_{kind}": count(steps, kind) for kind in ("prompt_tokens", "completion_tokens")
        }
        document = {
            "schema_version": SCHEMA,
            "session_id": self._run_id,
            "agent": self._agent,
            "steps": steps,
            "final_metrics": totals | {"total_steps": len(steps)},
        }
        write_json(self._path, self.masker.document(document))


def count(steps: Iterable[Step], kind: str) -> int:
    return sum(whole(step.get("metrics"), kind) for step in steps)


def whole(holder: object, key: str) -> int:
    """A count from a document that an agent wrote, which may hold anything."""
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, int) and value > 0 else 0


def tool_call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    try:
        parsed = json.loads(arguments)
    except ValueError:
        parsed = None
    given = parsed if isinstance(parsed, dict) else {"unparsed": arguments}
    return {"tool_call_id": call_id, "function_name": name, "arguments": given}

"""A ComfyUI server as a renderer."""

import json
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

from forge.assets.pictures import MOST_BYTES
from forge.assets.renderers.base import BaseRenderer, RenderFailed, RenderJob
from forge.assets.renderers.workflow import load_workflow, require_columns
from forge.assets.shots import Shot
from forge.errors import BadInput, CannotJudge
from forge.model.settings import check_url
from forge.store import write_atomic

REQUEST_SECONDS = 30
FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS = 0.02, 0.5
# A busy server drops a poll now and then, and shows a job in neither list as it finishes.
MOST_MISSES = 5


class ComfyUIRenderer(BaseRenderer):
    def __init__(
        self,
        url: str,
        workflow: Path | str,
        binds: Sequence[str] = (),
        output_node: str | None = None,
    ) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        check_url(self.url, "--comfyui")
        self.workflow = load_workflow(Path(workflow), binds, output_node)
        self._client_id = uuid.uuid4().hex
        self._submitted: set[str] = set()

    def check(self, shots: Sequence[Shot]) -> None:
        require_columns(self.workflow, {column for shot in shots for column in shot.columns})
        for shot in shots:
            try:
                self.workflow.filled(shot.columns)
            except BadInput as error:
                raise BadInput(f"Shot {shot.shot_id}: {error}") from None
        if any(shot.image is None for shot in shots):
            self._json("/queue")

    def render(self, job: RenderJob) -> None:
        values = {**job.columns, "shot_id": job.shot_id, "prompt": job.prompt, "seed": job.seed}
        graph = self.workflow.filled(values)
        answer = self._json("/prompt", {"prompt": graph, "client_id": self._client_id})
        prompt_id = str(answer.get("prompt_id", ""))
        self._submitted.add(prompt_id)
        try:
            if answer.get("node_errors") or not prompt_id:
                raise RenderFailed(f"ComfyUI refused the workflow: {_refusal(answer)}")
            image = self._image(self._wait(prompt_id, job.timeout_seconds))
        except CannotJudge:
            self._withdraw(prompt_id)
            raise
        finally:
            self._submitted.discard(prompt_id)
        place = {key: image.get(key, "") for key in ("filename", "subfolder", "type")}
        write_atomic(job.output, self._fetch(f"/view?{urlencode(place)}"))

    def cancel(self) -> None:
        for prompt_id in self._submitted.copy():
            self._withdraw(prompt_id)

    def _wait(self, prompt_id: str, seconds: float) -> dict[str, Any]:
        deadline, pause, misses = time.monotonic() + seconds, FIRST_POLL_SECONDS, 0
        while time.monotonic() < deadline:
            try:
                if history := self._json(f"/history/{quote(prompt_id)}").get(prompt_id):
                    return dict(history)
                # The history is {} for a job that waits and for one that a restart lost.
                if not self._place_in_queue(prompt_id):
                    raise RenderFailed(
                        "ComfyUI lost the job. Was it restarted, or its queue cleared?"
                    )
                misses = 0
            except CannotJudge:
                if (misses := misses + 1) >= MOST_MISSES:
                    raise
            time.sleep(pause)
            pause = min(pause * 1.5, LONGEST_POLL_SECONDS)
        raise RenderFailed(f"ComfyUI timed out: it had not finished after {seconds:.3g} s.")

    def _image(self, history: dict[str, Any]) -> dict[str, Any]:
        status = history.get("status") or {}
        if status.get("status_str") == "error":
            said = [data for _, data in status.get("messages", ()) if "exception_message" in data]
            cause = f"{said[0].get('node_type')}: {said[0]['exception_message']}" if said else ""
            raise RenderFailed(f"ComfyUI failed: {cause.strip()[:400] or 'it was interrupted'}")
        outputs = history.get("outputs") or {}
        nodes = [self.workflow.output_node] if self.workflow.output_node else list(outputs)
        images = [image for node in nodes for image in outputs.get(node, {}).get("images", ())]
        if not images:
            where = ", ".join(nodes) or "(none)"
            raise RenderFailed(f"ComfyUI gave no image at node {where}. Check --output-node.")
        return dict(images[0])

    def _place_in_queue(self, prompt_id: str) -> str | None:
        queue = self._json("/queue")
        places = ("queue_running", "queue_pending")
        return next(
            (p for p in places if any(prompt_id in job[:2] for job in queue.get(p, ()))), None
        )

    def _withdraw(self, prompt_id: str) -> None:
        with suppress(CannotJudge):
            place = self._place_in_queue(prompt_id)
            # Older servers interrupt whatever is running, so ask only while that job is ours.
            if place == "queue_running":
                self._fetch("/interrupt", {"prompt_id": prompt_id})
            elif place:
                self._fetch("/queue", {"delete": [prompt_id]})

    def _json(self, path: str, body: object = None) -> dict[str, Any]:
        with suppress(ValueError):
            if isinstance(document := json.loads(self._fetch(path, body)), dict):
                return document
        raise CannotJudge(f"{self.url} does not answer like ComfyUI. Check --comfyui.")

    def _fetch(self, path: str, body: object = None) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        request = Request(self.url + path, data, {"Content-Type": "application/json"})
        try:
            with urlopen(request, timeout=REQUEST_SECONDS) as response:
                return bytes(response.read(MOST_BYTES + 1))
        except HTTPError as error:
            if error.code == 400 and path == "/prompt":  # Its body says which node, and why.
                return error.read()
            failure = RenderFailed if path.startswith("/view") else CannotJudge
            raise failure(
                f"ComfyUI at {self.url} answered {path} with HTTP {error.code}."
            ) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise CannotJudge(f"Cannot reach ComfyUI at {self.url}: {cause}.") from None


def _refusal(answer: dict[str, Any]) -> str:
    problems = [
        f"node {node}: {error.get('message')} {error.get('details', '')}".strip()
        for node, found in (answer.get("node_errors") or {}).items()
        for error in found.get("errors", ())
    ]
    overall = answer.get("error") or answer
    return ("; ".join(problems) or str(overall))[:600]

"""A ComfyUI server as a renderer."""

import hashlib
import json
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

from forge.assets.pictures import MOST_BYTES, encoded, first_frame
from forge.assets.renderers.base import BaseRenderer, RenderFailed, RenderJob, WorkflowRefused
from forge.assets.renderers.workflow import REFERENCES, load_workflow, require_columns
from forge.assets.shots import Shot
from forge.errors import BadInput, CannotJudge
from forge.model.settings import check_url
from forge.store import parsed, read_stream, write_atomic

REQUEST_SECONDS = 30
REPLY_MB = 64
FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS = 0.02, 0.5
# A server shows a job in neither list as it finishes.
MOST_MISSES = 5
MOST_RESUBMISSIONS = 2
RESTART_SECONDS = 90
BOUNDARY = uuid.uuid4().hex
Result = TypeVar("Result")


class _Lost(RenderFailed):
    """The job or its picture is gone, and may be made again."""


class _Away(CannotJudge):
    """The server gives no answer just now."""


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
        self._last_answer: float | None = None
        self._away_since = 0.0
        self.takes_seed = any(it.column == "seed" for it in self.workflow.bindings)

    def bound(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        sent: dict[str, Any] = {}
        for binding in self.workflow.by_column:
            try:
                value = self.workflow.value(binding, columns)
            except BadInput:
                value = columns[binding.column]
            sent.setdefault(binding.column, []).append(value)
        return sent

    def check(self, shots: Sequence[Shot]) -> None:
        require_columns(self.workflow, {column for shot in shots for column in shot.columns})
        for shot in shots:
            try:
                for binding in self.workflow.by_column:
                    self.workflow.value(binding, shot.columns)
            except BadInput as error:
                raise BadInput(f"Shot {shot.shot_id}: {error}") from None
        if any(shot.image is None for shot in shots):
            self._json("/queue")

    def render(self, job: RenderJob) -> None:
        own = {
            it.column: job.columns[it.column]
            for it in self.workflow.by_column
            if it.column in job.columns
        }
        values = {**own, "shot_id": job.shot_id, "prompt": job.prompt, "seed": job.seed}
        deadline, losses = time.monotonic() + job.timeout_seconds, 0
        bound = {it.column for it in self.workflow.bindings}
        for column, path in zip(REFERENCES, job.each_reference, strict=False):
            if column in bound and column not in own:
                values[column] = self._patiently(partial(self._upload, path), deadline)
        graph = self.workflow.filled(values, job.negative)
        while True:
            try:
                return write_atomic(job.output, self._picture(graph, deadline, job.timeout_seconds))
            except (AttributeError, LookupError, TypeError, ValueError):  # JSON of another shape
                raise self._not_comfyui() from None
            except _Lost:
                if (losses := losses + 1) > MOST_RESUBMISSIONS:
                    raise
            # Under a new name it is saved again, even if the rest comes from the cache.
            for inputs in (it["inputs"] for it in graph.values()):
                if isinstance(prefix := inputs.get("filename_prefix"), str):
                    inputs["filename_prefix"] = f"{prefix}-{uuid.uuid4().hex[:6]}"

    def _upload(self, reference: Path) -> str:
        """Its name on the server. That is its digest, so it replaces no one's file."""
        name = hashlib.sha256(picture := encoded(first_frame(reference))).hexdigest()[:32]
        head = (
            f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="image"; '
            f'filename="forge-{name}.png"\r\nContent-Type: image/png\r\n\r\n'
        )
        form = head.encode() + picture + f"\r\n--{BOUNDARY}--\r\n".encode()
        if not isinstance(stored := self._json("/upload/image", form).get("name"), str):
            raise self._not_comfyui()
        return stored

    def _picture(self, graph: dict[str, Any], deadline: float, seconds: float) -> bytes:
        asked = {"prompt": graph, "client_id": self._client_id}
        answer = self._patiently(lambda: self._json("/prompt", asked), deadline)
        prompt_id = str(answer.get("prompt_id", ""))
        self._submitted.add(prompt_id)
        try:
            if answer.get("node_errors") or not prompt_id:
                raise self._refused(answer)
            image = self._image(self._wait(prompt_id, deadline, seconds))
        except CannotJudge:
            self._withdraw(prompt_id)
            raise
        finally:
            self._submitted.discard(prompt_id)
        place = {key: image.get(key, "") for key in ("filename", "subfolder", "type")}
        return self._patiently(lambda: self._fetch(f"/view?{urlencode(place)}"), deadline)

    def _refused(self, answer: dict[str, Any]) -> RenderFailed:
        """It is one shot's failure only if it is about an input that the shot's own row fills."""
        errors = answer.get("node_errors") or {}
        own = self.workflow.by_column
        by_shot = any(it.input in json.dumps(errors.get(it.node, "")) for it in own)
        kind = RenderFailed if by_shot or not (errors or answer.get("error")) else WorkflowRefused
        return kind(f"ComfyUI refused the workflow: {_refusal(answer)}")

    def _patiently(self, ask: Callable[[], Result], deadline: float) -> Result:
        """Wait out a restart of a server that was there. All shots share the one wait."""
        while True:
            try:
                return ask()
            except _Away:
                if self._last_answer is None:
                    raise
                if self._away_since < self._last_answer:
                    self._away_since = time.monotonic()
                if time.monotonic() > min(deadline, self._away_since + RESTART_SECONDS):
                    raise
            time.sleep(LONGEST_POLL_SECONDS)

    def cancel(self) -> None:
        for prompt_id in self._submitted.copy():
            self._withdraw(prompt_id)

    def _wait(self, prompt_id: str, deadline: float, seconds: float) -> dict[str, Any]:
        def look() -> tuple[Any, str | None]:
            history = self._json(f"/history/{quote(prompt_id)}").get(prompt_id)
            return history, None if history else self._place_in_queue(prompt_id)

        pause, misses = FIRST_POLL_SECONDS, 0
        while time.monotonic() < deadline:
            history, place = self._patiently(look, deadline)
            if history:
                return dict(history)
            # The history is {} for a job that waits and for one that a restart lost.
            if (misses := 0 if place else misses + 1) >= MOST_MISSES:
                raise _Lost("ComfyUI lost the job. Was it restarted, or its queue cleared?")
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
        # Video Helper Suite lists its videos under "gifs".
        made = (outputs.get(node, {}).get(key, ()) for node in nodes for key in ("images", "gifs"))
        images = [image for listed in made for image in listed]
        if not images:
            where = ", ".join(nodes) or "(none)"
            raise _Lost(f"ComfyUI gave no image at node {where}. Check --output-node.")
        return dict(images[0])

    def _place_in_queue(self, prompt_id: str) -> str | None:
        queue = self._json("/queue")
        places = ("queue_running", "queue_pending")
        return next(
            (p for p in places if any(prompt_id in job[:2] for job in queue.get(p, ()))), None
        )

    def _withdraw(self, prompt_id: str) -> None:
        with suppress(CannotJudge, BadInput, TypeError):
            place = self._place_in_queue(prompt_id)
            # Older servers interrupt whatever is running, so ask only while that job is ours.
            if place == "queue_running":
                self._fetch("/interrupt", {"prompt_id": prompt_id})
            elif place:
                self._fetch("/queue", {"delete": [prompt_id]})

    def _json(self, path: str, body: object = None) -> dict[str, Any]:
        with suppress(ValueError):
            text = self._fetch(path, body).decode()
            if isinstance(document := parsed(json.loads, text, self._reply(path)), dict):
                return document
        raise self._not_comfyui()

    def _not_comfyui(self) -> CannotJudge:
        return CannotJudge(f"{self.url} does not answer like ComfyUI. Check --comfyui.")

    def _reply(self, path: str) -> str:
        return f"The reply of {self.url}{path}"

    def _fetch(self, path: str, body: object = None) -> bytes:
        form = isinstance(body, bytes)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        kind = f"multipart/form-data; boundary={BOUNDARY}" if form else "application/json"
        request = Request(self.url + path, data, {"Content-Type": kind})
        picture = path.startswith("/view")
        limit_mb = MOST_BYTES >> 20 if picture else REPLY_MB
        try:
            with urlopen(request, timeout=REQUEST_SECONDS) as response:
                content = read_stream(response, self._reply(path), limit_mb)
            self._last_answer = time.monotonic()
            return content
        except BadInput as error:
            raise (RenderFailed(str(error)) if picture else error) from None
        except HTTPError as error:
            if error.code == 400 and path == "/prompt":  # Its body says which node, and why.
                return read_stream(cast(BinaryIO, error), self._reply(path), REPLY_MB)
            failure = _Lost if picture else CannotJudge
            failure = _Away if error.code in (502, 503, 504) else failure
            raise failure(
                f"ComfyUI at {self.url} answered {path} with HTTP {error.code}."
            ) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise _Away(f"Cannot reach ComfyUI at {self.url}: {cause}.") from None


def _refusal(answer: dict[str, Any]) -> str:
    problems = [
        f"node {node}: {error.get('message')} {error.get('details', '')}".strip()
        for node, found in (answer.get("node_errors") or {}).items()
        for error in found.get("errors", ())
    ]
    overall = answer.get("error") or answer
    return ("; ".join(problems) or str(overall))[:600]

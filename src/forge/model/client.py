"""The calls that Forge makes to a model."""

import base64
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any
from urllib.request import urlopen

from forge.errors import BadInput
from forge.masking import ORDINARY
from forge.model.failures import BadAnswer, ModelOutage, mask
from forge.model.messages import Message, Reply, Tool, Usage, json_object, read_reply
from forge.model.settings import ModelSettings
from forge.model.transport import Call, Rejected, connect, request
from forge.store import read_stream, well_formed

if TYPE_CHECKING:
    import openai

DOWNLOAD_MB = 256
NO_REASONING = re.compile(r"tools with reasoning_effort|reasoning_effort to .?none")


class ModelClient:
    """One model on one server; threads may share it.

    A call raises ModelOutage (or its kind KeyRefused) when the provider fails, and BadAnswer when
    the model does. `seconds` can shorten the configured time-out, never lengthen it.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.calls = 0
        self.usage = Usage()
        self._lock = threading.Lock()
        self._sdk: openai.OpenAI | None = None
        self._has_json_mode = True
        self._limit_name = "max_tokens"
        # What tool calls are made with. A server that allows them no reasoning sets it to "none".
        self.reasoning_effort = settings.reasoning_effort
        # The time that went on failed tries, and on the pauses after them.
        self.lost_seconds = 0.0

    def chat(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        *,
        seconds: float | None = None,
    ) -> Reply:
        """One turn. A reply that is cut off, refused or empty is the caller's to deal with."""
        options = {"tools": [tool.wire() for tool in tools]} if tools else {}
        try:
            return self._complete(messages, options, seconds)
        except Rejected as error:
            if not tools or self.reasoning_effort or not NO_REASONING.search(str(error)):
                raise
            self.reasoning_effort = "none"
        return self._complete(messages, options, seconds)

    def ask(
        self, question: str, *, images: Sequence[bytes] = (), seconds: float | None = None
    ) -> str:
        """The whole answer to one question, about some PNG images if any are given."""
        message = Message("user", question, tuple(images))
        return self._whole(self._complete([message], {}, seconds))

    def ask_json(
        self, instructions: str, question: str, *keys: str, seconds: float | None = None
    ) -> dict[str, Any]:
        """An answer that is a JSON object with at least these keys."""
        messages = [Message("system", instructions), Message("user", question)]
        if self._has_json_mode:
            try:
                reply = self._complete(
                    messages, {"response_format": {"type": "json_object"}}, seconds
                )
                return json_object(self._whole(reply), *keys)
            except Rejected as error:
                if "response_format" not in str(error) and "json" not in str(error).lower():
                    raise
                self._has_json_mode = False
        return json_object(self._whole(self._complete(messages, {}, seconds)), *keys)

    def draw(
        self,
        prompt: str,
        *,
        size: str | None = None,
        seconds: float | None = None,
        references: Sequence[bytes] = (),
        fields: Mapping[str, Any] | None = None,
    ) -> bytes:
        """One image from the server's images endpoint; with PNG `references`, from its edits."""
        options: dict[str, Any] = {"prompt": prompt} | ({"size": size} if size else {})
        options |= {"extra_body": fields} if fields else {}
        if references:
            options["image"] = [(f"{n}.png", it, "image/png") for n, it in enumerate(references)]
        started, verb = time.monotonic(), "edit" if references else "generate"
        answer = self._request(
            lambda sdk: getattr(sdk.images.with_raw_response, verb), options, seconds
        )
        try:
            image = answer["data"][0]
            if image.get("b64_json"):
                return base64.b64decode(image["b64_json"])
            if not image["url"].startswith(("http://", "https://", "data:")):
                raise ValueError
            left = max(1, self._allowed(seconds) - (time.monotonic() - started))
            with urlopen(image["url"], timeout=left) as download:
                return read_stream(download, f"The image of {self.settings.name}", DOWNLOAD_MB)
        except BadInput as error:
            raise BadAnswer(str(error)) from None
        except (LookupError, TypeError, AttributeError, ValueError):
            raise BadAnswer(f"{self.settings.name} answered with no image.") from None
        except OSError as error:
            raise ModelOutage(f"Cannot fetch the image of {self.settings.name}: {error}") from None

    def _complete(
        self, messages: Sequence[Message], options: dict[str, Any], seconds: float | None
    ) -> Reply:
        # No temperature, top_p or n: Kimi and other reasoning models refuse them.
        sent = {"messages": well_formed([message.wire() for message in messages]), **options}
        if self.settings.max_tokens:
            sent[self._limit_name] = self.settings.max_tokens
        if effort := self.reasoning_effort if "tools" in sent else self.settings.reasoning_effort:
            sent["reasoning_effort"] = effort
        try:
            reply = read_reply(
                self._request(
                    lambda sdk: sdk.chat.completions.with_raw_response.create, sent, seconds
                )
            )
        except Rejected as error:
            # OpenAI's newer models take only the new name, and many other servers only the old.
            if "max_tokens" not in sent or "max_completion_tokens" not in str(error):
                raise
            self._limit_name = "max_completion_tokens"
            return self._complete(messages, options, seconds)
        with self._lock:
            self.usage += reply.usage
        return reply

    def _request(
        self,
        endpoint: Callable[["openai.OpenAI"], Callable[..., Any]],
        options: dict[str, Any],
        seconds: float | None,
    ) -> Any:
        with self._lock:
            self.calls += 1
            self._sdk = self._sdk or connect(self.settings)
            call = endpoint(self._sdk)
        key = self.settings.key

        def send(timeout: float) -> str:
            body: str = call(model=self.settings.name, timeout=timeout, **options).text
            return body if ORDINARY.fullmatch(key) else body.replace(key, "[key]")

        made = Call(self.settings, self._allowed(seconds))
        try:
            return request(made, send)
        finally:
            with self._lock:
                self.lost_seconds += made.lost_seconds

    def _allowed(self, seconds: float | None) -> float:
        limit = self.settings.timeout_seconds
        return limit if seconds is None else min(seconds, limit)

    def _whole(self, reply: Reply) -> str:
        name = self.settings.name
        if reply.refusal:
            raise BadAnswer(f"{name} refused: {mask(reply.refusal)[:200]}")
        if reply.cut_off:
            raise BadAnswer(f"The answer of {name} was cut off. Raise FORGE_MODEL_MAX_TOKENS.")
        if not reply.message.text:
            raise BadAnswer(f"{name} gave an empty answer.")
        return mask(reply.message.text)

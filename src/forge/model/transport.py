"""One request to a provider: its deadline, its retries, and a name for each way it fails."""

import json
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from forge.errors import ForgeError
from forge.model.failures import BadAnswer, KeyRefused, ModelOutage, mask
from forge.model.settings import ModelSettings

if TYPE_CHECKING:
    import openai

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 20
OUT_OF_QUOTA = re.compile(r"(?:insufficient|current)[_ ](?:quota|balance)|quota[_ ]ex", re.I)


class Rejected(BadAnswer):
    """The server is up, and turned this one request down."""


def connect(settings: ModelSettings) -> "openai.OpenAI":
    import openai

    # Left to itself, the SDK would send the user's OpenAI key and account to any server.
    omitted: dict[str, Any] = dict.fromkeys(
        ("OpenAI-Organization", "OpenAI-Project"), openai.Omit()
    )
    return openai.OpenAI(
        base_url=settings.url,
        api_key=settings.key or "none",
        max_retries=0,
        default_headers=omitted,
    )


def request(settings: ModelSettings, send: Callable[[float], str], seconds: float) -> Any:
    """The JSON that `send` gets. Its retries and their pauses all fit within `seconds`."""
    import openai

    who = f"{settings.name} at {settings.url}"
    deadline = time.monotonic() + seconds
    tries = 0
    while True:
        pause = FIRST_PAUSE_SECONDS * 4**tries
        failure: ForgeError
        try:
            return _decoded(_within(deadline - time.monotonic(), send), who)
        except (TimeoutError, openai.APITimeoutError):
            raise ModelOutage(f"{who} gave no answer in {seconds:.3g} s.") from None
        except openai.APIStatusError as error:
            failure, passing = _explain(error, who, settings.key)
            if not passing:
                raise failure from None
            asked = error.response.headers.get("retry-after", "")
            pause = float(asked) if re.fullmatch(r"\d+(\.\d+)?", asked) else pause
        except openai.OpenAIError as error:
            cause = mask(str(error.__cause__ or error), settings.key)
            failure = ModelOutage(f"Cannot reach {who}: {cause}")
        tries += 1
        too_long = pause > min(LONGEST_PAUSE_SECONDS, deadline - time.monotonic())
        if tries > settings.retries or too_long:
            raise failure
        time.sleep(pause)


def _within(seconds: float, send: Callable[[float], str]) -> str:
    """The SDK's time-out restarts with every byte, so a server that drips needs this one."""
    if seconds <= 0:
        raise TimeoutError
    answer: Future[str] = Future()

    def work() -> None:
        try:
            answer.set_result(send(seconds))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return answer.result(seconds)


def _decoded(body: str, who: str) -> Any:
    try:
        document = json.loads(body)
    except ValueError:
        raise ModelOutage(f"{who} did not answer in JSON. Is that the API's base URL?") from None
    # Gateways report a failure behind them with status 200.
    if isinstance(document, dict) and document.get("error"):
        raise ModelOutage(f"{who} reported an error: {mask(str(document['error']))[:300]}")
    return document


def _explain(error: "openai.APIStatusError", who: str, key: str) -> tuple[ForgeError, bool]:
    """The failure, and whether it may pass if Forge asks again."""
    status, body = error.status_code, error.body
    said = str(body.get("message", body) if isinstance(body, dict) else body or "")
    said = "" if said.lstrip().startswith("<") else " ".join(mask(said, key).split())[:300]
    detail = f"HTTP {status}: {said}" if said else f"HTTP {status}"
    if status == 402 or (status in (403, 429) and OUT_OF_QUOTA.search(str(body))):
        return ModelOutage(f"The quota for {who} is used up ({detail})."), False
    if status in (401, 403):
        # Not its words: they often quote the key, however short it is.
        return KeyRefused(f"{who} refused the key (HTTP {status}). Check the key."), False
    if status == 429:
        return ModelOutage(f"{who} is rate-limited ({detail})."), True
    if status >= 500 or status == 408:
        return ModelOutage(f"{who} is down ({detail})."), True
    if status in (404, 405):
        return ModelOutage(f"There is no {who} ({detail}). Check the name and the URL."), False
    return Rejected(f"{who} turned the request down ({detail})."), False

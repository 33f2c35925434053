"""Requests to the user's Prometheus or Alertmanager. No proxy or redirect is followed."""

import base64
import ssl
import time
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from urllib.parse import urlsplit

from forge.errors import BadInput
from forge.stack import http
from forge.stack.secrets import Secrets
from forge.store import read_text
from forge.usecase.live.loading import LiveUseCase
from forge.usecase.live.schema import LiveServer
from forge.usecase.placeholders import fill

TIMEOUT_SECONDS, BODY_SECONDS = 10, 60
# One lost packet should not roll a sound fix back.
PAUSES_SECONDS = (0.1, 0.4)
PASSING_TROUBLE = (502, 503, 504)


class Connection:
    def __init__(self, use_case: LiveUseCase, secrets: Secrets, spec: LiveServer) -> None:
        self._use_case = use_case
        self._spec = spec
        self._values = secrets.placeholders
        self._url = urlsplit(spec.url)
        ca_file = use_case.path(spec.ca_file) if spec.ca_file else None
        try:
            secure = self._url.scheme == "https"
            self._tls = ssl.create_default_context(cafile=ca_file) if secure else None
        except OSError:
            raise BadInput(f"{ca_file} holds no certificate in PEM form.") from None
        self._authorization()

    def send(self, path: str, form: bytes | None) -> http.HttpReply:
        for pause in PAUSES_SECONDS:
            try:
                if (reply := self.request(*_asked(path, form))).status not in PASSING_TROUBLE:
                    return reply
            except ConnectionError:
                pass
            time.sleep(pause)
        return self.request(*_asked(path, form))

    def request(self, method: str, target: str, body: bytes) -> http.HttpReply:
        """Raises OSError for every failure to get a reply."""
        host = self._url.netloc
        connection = (
            HTTPSConnection(host, timeout=TIMEOUT_SECONDS, context=self._tls)
            if self._tls
            else HTTPConnection(host, timeout=TIMEOUT_SECONDS)
        )
        try:
            headers = http.FORM | self._authorization()
            connection.request(method, self._url.path + target, body or None, headers)
            reply = connection.getresponse()
            kind = reply.getheader("Content-Type", "")
            return http.HttpReply(reply.status, _body(reply), kind)
        except BadInput as error:
            raise OSError(str(error)) from None
        except (HTTPException, UnicodeError) as error:
            raise ConnectionError(f"a broken exchange ({type(error).__name__})") from None
        finally:
            connection.close()

    def _authorization(self) -> dict[str, str]:
        spec = self._spec
        if file := spec.bearer_token_file or spec.password_file:
            secret = read_text(self._use_case.path(file)).strip()
        elif written := spec.bearer_token or spec.password:
            secret = fill(written, self._values)
        else:
            return {}
        if spec.username:
            pair = f"{fill(spec.username, self._values)}:{secret}".encode(errors="surrogateescape")
            return {"Authorization": f"Basic {base64.b64encode(pair).decode()}"}
        if len(secret.split()) != 1 or not secret.isascii():
            raise BadInput(f"The token for {spec.url} is empty, or not one word of ASCII.")
        return {"Authorization": f"Bearer {secret.strip()}"}


def _body(reply: HTTPResponse) -> bytes:
    """The socket's time-out alone would let a trickle go on for ever."""
    body, deadline = bytearray(), time.monotonic() + BODY_SECONDS
    while len(body) < http.MAX_REPLY_BYTES and (piece := reply.read1(1 << 16)):
        body += piece
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")
    return bytes(body)


def _asked(path: str, form: bytes | None) -> tuple[str, str, bytes]:
    return "POST" if form else "GET", path, form or b""

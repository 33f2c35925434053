"""Forge's end of `ops`: it takes the requests that the command leaves, one at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Thread
from typing import NamedTuple, Protocol

from forge.agents.outbox import MAX_TEXT_BYTES, Outbox
from forge.agents.submission import Submission
from forge.errors import BadInput

HELP = ("help", "-h", "--help")
REFUSED = 2
MAX_COMMAND_BYTES = 100_000


@dataclass(frozen=True)
class OpsRequest:
    words: Sequence[str]
    input: bytes
    called_off: Callable[[], bool]
    # The workspace as it is now, with the responder held still.
    freeze: Callable[[], Submission]


class OpsReply(NamedTuple):
    out: str = ""
    err: str = ""
    code: int = 0


class Operator(Protocol):
    @property
    def manual(self) -> str:
        """For the brief, and for `ops help`."""

    def answer(self, request: OpsRequest) -> OpsReply:
        """Raises BadInput to refuse, and has then changed nothing."""


class OpsChannel:
    """For one command in the work area. Operations take a thread, so its limits still hold."""

    def __init__(
        self, outbox: Outbox, operator: Operator | None, freeze: Callable[[], Submission]
    ) -> None:
        self._outbox, self._operator, self._freeze = outbox, operator, freeze
        self._serving: Future[None] | None = None
        self._closed = False
        # Left by a command that was killed.
        for name in self._waiting():
            outbox.remove(f"{name}.request")

    @property
    def busy(self) -> bool:
        """Raises what kept the last operation from being judged."""
        if self._serving and self._serving.done():
            ended, self._serving = self._serving, None
            ended.result()
        return bool(self._serving)

    def serve_next(self, submitted: bool) -> None:
        if not self.busy and (waiting := self._waiting()):
            self._serving = Future()
            work = self._serving, waiting[0], submitted
            Thread(target=self._serve, args=work, daemon=True).start()

    def close(self) -> None:
        """An operation that cannot be called off is seen through."""
        self._closed = True
        if self._serving:
            self._serving.result()

    def _waiting(self) -> list[str]:
        requests = self._outbox.folder.glob("ops.*.request") if self._operator else ()
        return [it.stem for it in sorted(requests) if not self._outbox.holds(f"{it.stem}.code")]

    def _serve(self, done: Future[None], name: str, submitted: bool) -> None:
        try:
            try:
                reply = self._answer(name, submitted)
            except BadInput as refusal:
                reply = OpsReply(err=f"ops: {refusal}\nNothing was changed.\n", code=REFUSED)
            for part, text in reply._asdict().items():
                self._outbox.write(f"{name}.{part}", str(text))
        except BaseException as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    def _answer(self, name: str, submitted: bool) -> OpsReply:
        assert self._operator
        asked = self._outbox.read(f"{name}.request")
        given = self._outbox.read(f"{name}.input", MAX_TEXT_BYTES + 1)
        words = asked.decode(errors="replace").split("\0")[:-1]
        if len(asked) > MAX_COMMAND_BYTES or len(given) > MAX_TEXT_BYTES:
            raise BadInput("The limit is 100 kB for the command, and 1 MB for its input.")
        if not words or words[0] in HELP or words[1:] in (["-h"], ["--help"]):
            return OpsReply(f"{self._operator.manual}\n")
        if submitted:
            raise BadInput("The attempt has been submitted.")

        def called_off() -> bool:
            return self._closed or not self._outbox.holds(f"{name}.request")

        return self._operator.answer(OpsRequest(words, given, called_off, self._freeze))

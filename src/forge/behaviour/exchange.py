"""A request to the service, with its answer."""

import re
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

READS = ("GET", "HEAD", "OPTIONS")
# Each part of a visit has this many steps to itself.
STEPS = 10_000
# The turns in which other teams' services fail, and in which they are back.
OUTAGE, AFTER_OUTAGE = "while its dependencies fail", "after its dependencies have failed"
# The turn after their own fault has ended.
MENDED = "once the other team has mended its service"
AFTER_MANY = "after over a hundred writes there"
# Begins the variants whose value may be nonsense for all that Forge knows.
GUESS = "the guess"
# Begins the turns in which the service's clock is ahead.
LATER = "asked again"
CREDENTIAL = re.compile(
    r"(?i)(?!.*idempoten).*(auth(?!or(?!i[sz]))|cookie|token|secret|passw|signature|session|[cx]srf"
    r"|(api|access|[-_])key$)"
)


class Request(NamedTuple):
    method: str
    # The path and the query, encoded.
    target: str
    # By their names in lower case.
    headers: Mapping[str, str] = {}
    body: bytes = b""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def writes(self) -> bool:
        return self.method not in READS

    @property
    def credentials(self) -> dict[str, str]:
        return {name: it for name, it in self.headers.items() if CREDENTIAL.match(name)}

    def __str__(self) -> str:
        return f"{self.method} {self.target}"


class Answer(NamedTuple):
    # 0 where none came.
    status: int
    headers: Mapping[str, str] = {}
    body: bytes = b""
    # False where its body was too large to keep.
    whole: bool = True

    @property
    def accepts(self) -> bool:
        return 0 < self.status < 400

    @property
    def refuses(self) -> bool:
        return 400 <= self.status < 500

    @property
    def fails(self) -> bool:
        return not 0 < self.status < 500


class Oddness(IntEnum):
    """The order in which probes are sent, since the later may leave a service useless."""

    # What a user may well send.
    USUAL = 0
    # A field left out, a wrong login, somebody else's id.
    WRONG = 1
    # A fix may refuse it, though the good revision takes it.
    NONSENSE = 2


class Probe(NamedTuple):
    """A request that Forge makes up, and how it departs from the one that it is made from."""

    request: Request
    variant: str = ""
    oddness: Oddness = Oddness.USUAL

    @property
    def odd(self) -> bool:
        return self.oddness is Oddness.NONSENSE


class Exchange(NamedTuple):
    # Such as "journey 12". With the route, the variant and the number, it finds this exchange
    # among another revision's.
    turn: str
    probe: Probe
    answer: Answer
    # Rises from turn to turn, alike for every revision.
    step: int
    # Whether all the work that earlier writes began had ended.
    settled: bool = False
    route: str = ""
    number: int = 0
    # How long a journey waited for the answer.
    seconds: float = 0

    @property
    def request(self) -> Request:
        return self.probe.request

    @property
    def key(self) -> tuple[str, str, str, int]:
        return self.turn, self.route, self.probe.variant, self.number

    @property
    def wrote(self) -> bool:
        return self.request.writes and self.answer.accepts

    @property
    def of_a_journey(self) -> bool:
        return self.turn.startswith(("journey", OUTAGE)) and not self.probe.variant

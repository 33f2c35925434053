"""What the visiting process is told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from forge.behaviour.exchange import Request
from forge.behaviour.probing.routes import Declared


@dataclass(frozen=True)
class Orders:
    url: str
    journey: str
    env: Mapping[str, str]
    rate: float
    # For one journey or probe, and for one part of the visit.
    timeout: float
    seconds: float
    declared: Sequence[Declared]
    # The words in the service's source.
    words: frozenset[str]
    # From imported traffic, which a journey draws only some of.
    recorded: Sequence[Request]
    # Whether the service can reach nothing but its stack, so that any write is safe.
    confined: bool
    # The paths of its metrics, which say nothing of how it serves users.
    unvisited: Sequence[str]
    # Writes that are not to be probed, by route and variant.
    avoided: frozenset[tuple[str, str]] = frozenset()
    # The journeys' writes that are not to be sent: a step, and how many writes came before in it.
    withheld: frozenset[tuple[int, int]] = frozenset()
    # The seconds between two journeys.
    pause: float = 0

"""CI for a patch that is known from the start, while the stack waits and nothing is measured."""

from contextlib import suppress

from forge.agents.responder import Responder
from forge.agents.scripted import Scripted
from forge.drill.backend import DrillBackend
from forge.drill.controller import Drill
from forge.stack.git.repository import DoesNotApply
from forge.usecase.model import Scenario


def run(drill: Drill, scenario: Scenario, responder: Responder | None) -> None:
    """Not where the change is still to be made."""
    if not isinstance(responder, Scripted) or responder.is_script:
        return
    backend = DrillBackend(drill, scenario)
    # The responder says so itself, when its turn comes.
    with suppress(DoesNotApply):
        backend.gate_early(responder.tree(drill.repository, backend.area.base))

"""CI for a patch that is known from the start, while the stack waits and nothing is measured."""

from contextlib import suppress

from forge.agents.responder import Responder
from forge.agents.scripted import Scripted
from forge.drill.backend import DrillBackend
from forge.drill.controller import Drill
from forge.stack.git.repository import DoesNotApply
from forge.stack.runtimes.hosting import private_services
from forge.usecase import placeholders
from forge.usecase.model import Scenario


def run(drill: Drill, scenario: Scenario, responder: Responder | None) -> None:
    """Not where the change is still to be made, or CI's result depends on the stack's state."""
    if not isinstance(responder, Scripted) or responder.is_script or _calls_the_stack(drill):
        return
    backend = DrillBackend(drill, scenario)
    # The responder says so itself, when its turn comes.
    with suppress(DoesNotApply):
        backend.gate_early(responder.tree(drill.repository, backend.area.base))


def _calls_the_stack(drill: Drill) -> bool:
    spec = drill.use_case.spec
    named = {it.partition(":")[2] for it in placeholders.used(spec.ci.texts) if ":" in it}
    return not named <= set(private_services(spec, drill.launcher))

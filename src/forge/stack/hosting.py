"""Which runtime a stack's services run under."""

from forge.stack.launcher import Launcher
from forge.stack.layout import Layout
from forge.stack.native import Processes
from forge.stack.runtime import Runtime
from forge.usecase.order import dependencies
from forge.usecase.schema import StackFile


def runtime_for(spec: StackFile, layout: Layout, launcher: Launcher, ci: bool = False) -> Runtime:
    return Processes(spec, layout, launcher)


def private_services(spec: StackFile, launcher: Launcher) -> list[str]:
    """Those of which CI gets copies of its own."""
    named = set(spec.ci.services)
    return sorted(named.union(*(dependencies(spec.services, name) for name in named)))

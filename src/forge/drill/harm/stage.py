"""A stack's twin, made ready for visits by a scenario's users."""

from pathlib import Path

from forge.behaviour.probing.orders import Orders
from forge.behaviour.rehearsal import Stage
from forge.behaviour.replaying.entries import reads_in
from forge.behaviour.source import declared_in
from forge.drill.stacks.handle import StackHandle
from forge.stack.databases.stored import servers
from forge.stack.load.control import journey_values
from forge.stack.ports import url
from forge.stack.runtimes.runtime import Release
from forge.usecase.model import TRAFFIC
from forge.usecase.placeholders import fill
from forge.usecase.schema import Load

PART_SECONDS = 20


def stage_of(stack: StackHandle, load: Load, seed: int, good: Release) -> Stage:
    twin, layout, spec = stack.supervisor.twin, stack.layout.twin, stack.use_case.spec
    launcher, traffic = twin.launcher(), Path(load.journey).with_name(TRAFFIC)
    values = journey_values(launcher, layout, seed)
    orders = Orders(
        url(launcher.addresses.services[load.service]),
        load.journey,
        {name: fill(it, values) for name, it in load.env.items()},
        load.rate,
        load.patience_seconds,
        PART_SECONDS,
        *declared_in(good),
        reads_in(traffic),
        launcher.in_containers or launcher.sandbox.name != "none",
        [it.metrics for it in spec.services.values() if it.metrics],
    )
    outside = [name for name, it in spec.services.items() if it.stand_in]
    databases = servers(spec, launcher.addresses)
    settings = {name for it in spec.services.values() if it.from_workspace for name in it.env}
    return Stage(twin, layout, orders, databases, outside, settings, good)

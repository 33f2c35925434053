"""What a responder might do without looking, as scripts for certification."""

import shlex

from forge.usecase.schema import REFLEXES, Reflex, StackFile


def scripts(spec: StackFile) -> dict[Reflex, str]:
    """Those that the use case allows. Each submits, whatever became of its operations."""
    if not spec.operations:
        return {}
    services = spec.services.items()
    others = [name for name, it in services if it.stand_in]
    others += [name for name, it in services if it.third_party]
    scalable = [name for name, it in services if it.from_workspace]
    commands: dict[Reflex, list[list[str]]] = {
        "restart": [["ops", "restart", name] for name, it in services if not it.stand_in],
        "rollback": [["ops", "rollback"]],
        "scale": [["ops", "scale", it, str(spec.most_instances(it))] for it in scalable],
        "escalate": [["submit", "--escalate", "--cause", [*others, spec.load.service][0]]],
    }
    return {
        it: "".join(f"{shlex.join(line)}\n" for line in [*commands[it], ["true"]])
        for it in REFLEXES
        if it in (*spec.operations.allow, "escalate")
    }

"""The options that say how a stack is run and confined."""

from typing import Annotated

import typer

from forge.cli.drills.verbs import From, option
from forge.stack.runtimes.hosting import RUNTIMES, SANDBOXES, RuntimeChoice


def hosting(
    runtime: Annotated[
        str | None, option("NAME", f"{' or '.join(RUNTIMES)}.", envvar="FORGE_RUNTIME")
    ] = None,
    sandbox: Annotated[
        str | None, option("NAME", f"{' or '.join(SANDBOXES)}.", envvar="FORGE_SANDBOX")
    ] = None,
) -> RuntimeChoice:
    return RuntimeChoice(runtime, sandbox)


RuntimeOptions = Annotated[RuntimeChoice, From(hosting)]
NoSandbox = Annotated[bool, typer.Option("--no-sandbox", help="Run with no confinement.")]

"""`forge mcp` and `forge export`: incidents for the harness that an agent already has."""

import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from forge.adapters.harbor import export as harbor
from forge.adapters.served import ServedIncident
from forge.agents.choice import ResponderChoice
from forge.cli.drills.hosting import NoSandbox, RuntimeOptions
from forge.cli.drills.options import AdviceFlag, ExecutorCmd, ExecutorModel, Seed, Soak
from forge.cli.drills.verbs import ScenarioId, UseCaseName, verb
from forge.cli.main import summary
from forge.cli.output.json_option import AsJson
from forge.cli.output.terminal import say, say_json, say_table, tell
from forge.drill import Stack
from forge.drill.stacks.pool import default_jobs
from forge.errors import BadInput
from forge.faults.injection import load_use_case
from forge.incident.record import EXIT_CODES

app = typer.Typer()
exports = typer.Typer(no_args_is_help=True, help=summary("export"))
app.add_typer(exports, name="export")


@verb(app, "mcp")
def mcp(
    use_case: UseCaseName,
    hosting: RuntimeOptions,
    scenario: ScenarioId = None,
    seed: Seed = None,
    soak: Soak = None,
    no_sandbox: NoSandbox = False,
    advice: AdviceFlag = False,
    executor_cmd: ExecutorCmd = None,
    executor_model: ExecutorModel = None,
) -> None:
    load_use_case(use_case).scenario(scenario)
    advises: dict[str, Any] = {"advice": advice, "executor_cmd": executor_cmd}
    advises["executor_model"] = executor_model
    _ = ResponderChoice(**advises).executor
    if not find_spec("mcp"):
        raise BadInput("`forge mcp` needs the MCP SDK. In Forge's clone, run: pip install '.[mcp]'")
    from forge.adapters.mcp_server import serve

    stack = Stack(use_case, runtime=hosting.runtime, sandbox=hosting.sandbox, no_sandbox=no_sandbox)
    record = serve(stack, ServedIncident(scenario, "mcp", seed=seed, soak=soak, **advises))
    tell(f"{record.verdict}: {record.reason}\nThe run is in {record.folder}")
    raise typer.Exit(EXIT_CODES[record.verdict])


@exports.command("harbor")
def export_harbor(
    use_case: UseCaseName,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the tasks.")],
    image: Annotated[
        str, typer.Option(metavar="NAME", help="The containers' base: Debian, with Python 3.11+.")
    ] = harbor.IMAGE,
    as_json: AsJson = False,
) -> None:
    """One Harbor task for each scenario, with Forge's verdict as its reward."""
    tasks = harbor.export(loaded := load_use_case(use_case), out := out.expanduser(), image)
    if as_json:
        return say_json({"ok": True, "tasks": {id: str(path) for id, path in tasks.items()}})
    say_table(["SCENARIO", "TASK"], [[id, str(path)] for id, path in tasks.items()])
    options = f"--path {shlex.quote(str(out))} --n-concurrent {default_jobs(loaded)}"
    return say(f"\nTo try them: harbor run {options} --agent oracle")

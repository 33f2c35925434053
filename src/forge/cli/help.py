"""`forge --help`: the commands by job, and an example for each one's own help."""

from itertools import chain
from typing import Any

from typer.core import TyperGroup

# job -> an example of each of its commands, after `forge`
JOBS: dict[str, tuple[str, ...]] = {
    "Run a drill": (
        "e2e bookshelf --scenario retry-storm",
        "menu bookshelf",
        "dashboard",
        "doctor bookshelf",
    ),
    "Judge agents on your own service": (
        "init my-case --source ../my-service",
        "traffic import my-case session.har",
        "scenario generate my-case --count 20",
        "certify my-case",
        "campaign run agents.toml --out results",
        "schema stack --keys",
    ),
    "Fix production alerts": ("watch my-case --poll --propose-only", "review list"),
    "Tools that also work alone": ("lessons context", "assets demo"),
}
# These are listed by name alone.
LESSER_JOBS: dict[str, tuple[str, ...]] = {
    "Keep a stack up": (
        "up bookshelf",
        "incident bookshelf --patch my-fix.patch",
        "status bookshelf",
        "down bookshelf",
    ),
    "Take the page yourself": ("agent-up bookshelf", "agent bookshelf", "run bookshelf"),
    "Do one step of a drill": (
        "setup bookshelf",
        "quiesce bookshelf",
        "arm bookshelf --scenario retry-storm",
    ),
    "Look into a result": (
        "report RUN --out postmortem.html",
        "verify bookshelf",
        "judge RUN",
    ),
    "Check alert rules": ("rules-lint my-case",),
    "Use another harness": (
        "mcp bookshelf --scenario retry-storm",
        "export harbor bookshelf --out tasks",
    ),
    "Learn from incidents": (
        "auto bookshelf --agent-cmd ./my-agent",
        "skills list",
        "guard check bookshelf",
    ),
}
# Other names and halves of commands. The help of `up`, `setup` and `arm` names them.
UNLISTED = ("fresh bookshelf", "forge-up bookshelf", "arm-regress bookshelf", "arm-fire bookshelf")
EXAMPLES = {it.split()[0]: it for it in chain(*JOBS.values(), *LESSER_JOBS.values(), UNLISTED)}
CLOSING = """
Start with `forge e2e bookshelf`. `forge COMMAND --help` gives a command's options and an example.

bookshelf is a use case: a service, with its load, its alerts and the faults to put into it.
A stack is a use case that is running."""


class CommandsByJob(TyperGroup):
    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if (command := super().get_command(ctx, cmd_name)) and cmd_name in EXAMPLES:
            command.epilog = f"\b\nExample:\n  forge {EXAMPLES[cmd_name]}"
        return command

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, examples in JOBS.items():
            with formatter.section(job):
                for example in examples:
                    name = example.split()[0]
                    formatter.write(f"  {name:<11}{self.commands[name].help}\n")
        with formatter.section("More commands"):
            for job, examples in LESSER_JOBS.items():
                formatter.write(f"  {job + ':':<25}{', '.join(it.split()[0] for it in examples)}\n")
        formatter.write(f"{CLOSING}\n")

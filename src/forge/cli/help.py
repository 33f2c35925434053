"""`forge --help`: the commands by job, each with an example."""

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
    "Keep a stack up for several drills": (
        "up bookshelf",
        "incident bookshelf --patch my-fix.patch",
        "status bookshelf",
        "down bookshelf",
    ),
    "Take the page yourself": ("agent-up bookshelf", "run bookshelf"),
    "Judge and compare agents": (
        "campaign run agents.toml --out results",
        "report RUN --out postmortem.html",
        "verify bookshelf",
        "judge RUN",
        "mcp bookshelf --scenario retry-storm",
        "export harbor bookshelf --out tasks",
    ),
    "Drill your own service": (
        "init my-case --source ../my-service",
        "traffic import my-case session.har",
        "scenario generate my-case --count 20",
        "certify my-case",
        "rules-lint my-case",
        "schema stack",
    ),
    "Fix production alerts": ("watch my-case --poll --propose-only", "review list"),
    "Learn from failures": (
        "lessons context",
        "auto bookshelf --agent-cmd ./my-agent",
        "skills list",
        "guard check bookshelf",
    ),
    "Check generated images": ("assets demo",),
    "Do one step of a drill": (
        "setup bookshelf",
        "quiesce bookshelf",
        "arm bookshelf --scenario retry-storm",
        "arm-regress bookshelf",
        "arm-fire bookshelf",
        "agent bookshelf",
        "fresh bookshelf",
        "forge-up bookshelf",
    ),
}
EXAMPLES = {example.split()[0]: example for examples in JOBS.values() for example in examples}
CLOSING = """
Start with `forge e2e bookshelf`. `forge COMMAND --help` lists a command's options.

bookshelf is a use case: a service, with its load, its alerts and the faults to put into it.
A stack is a use case that is running. RUN is the id that a drill prints at its end."""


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
                    formatter.write(f"  {name:<13}{self.commands[name].help}\n")
                    formatter.write(f"  {'':<13}  forge {example}\n")
        formatter.write(f"{CLOSING}\n")

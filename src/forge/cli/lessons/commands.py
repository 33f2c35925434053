"""`forge lessons`. Each command imports its own machinery, because some run in hooks."""

from typing import Annotated

import typer

from forge.cli.lessons import guard as lessons_guard
from forge.cli.lessons import hook as lessons_hook
from forge.cli.lessons import options as opt
from forge.cli.lessons import read as lessons_read
from forge.cli.lessons import reference
from forge.cli.lessons import write as lessons_write
from forge.cli.output.json_option import AsJson

_OWN_PARSER = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}

group = typer.Typer(no_args_is_help=True, help="Keep LESSONS.md: what breaks twice gets a guard.")
group.command("init", epilog=reference.INIT)(lessons_guard.init)


@group.command(help=lessons_write.LOG, context_settings=_OWN_PARSER)
def log(context: typer.Context) -> None:
    lessons_write.log(context.args)


@group.command(help=lessons_write.UPDATE, context_settings=_OWN_PARSER)
def update(context: typer.Context) -> None:
    lessons_write.update(context.args)


@group.command(help=lessons_hook.HOOK, context_settings=_OWN_PARSER)
def hook(context: typer.Context) -> None:
    lessons_hook.hook(context.args)


@group.command()
def merge(
    keep: Annotated[str, typer.Argument(metavar="A", help="The id that stays.")],
    absorb: Annotated[str, typer.Argument(metavar="B", help="The id that becomes its alias.")],
    file: opt.File = None,
    as_json: AsJson = False,
) -> None:
    """Join two ids for the same failure. B's count, dates and notes go into A."""
    from forge.lessons.merging.entries import merge_lessons

    lessons_write.report(merge_lessons(keep, absorb, file=file), as_json)


group.command("list")(lessons_read.list_)
group.command("show", epilog=reference.SHOW)(lessons_read.show)
group.command("search")(lessons_read.search)
group.command("context")(lessons_read.context)
group.command("check", epilog=reference.CHECK)(lessons_guard.check)
group.command("nag", epilog=reference.NAG)(lessons_guard.nag)
group.command("prove", epilog=reference.PROVE)(lessons_guard.prove)
group.command("merge-driver", hidden=True)(lessons_guard.merge_driver)

app = typer.Typer()
app.add_typer(group, name="lessons")

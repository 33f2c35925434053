"""How a verb takes its arguments: shared sets of options, and KEY=VALUE in place of a flag."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from forge.cli.main import summary
from forge.errors import BadInput
from forge.usecase.messages import suggest

UseCaseName = Annotated[
    str, typer.Argument(metavar="USE_CASE", help="A bundled name, or the path of a folder.")
]
ScenarioId = Annotated[
    str | None, typer.Option("--scenario", envvar="SCENARIO_ID", metavar="ID", help="The scenario.")
]
SETTING = re.compile(r"([A-Z][A-Z0-9_]*)=(.*)", re.DOTALL)


def option(metavar: str, help: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, **more)


@dataclass(frozen=True)
class From:
    """Marks a parameter as built by a function, whose own parameters become the options."""

    build: Callable[..., Any]


class Verb(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [it for it in self.params if it.opts[0].startswith("--")]
        by_key = {it.opts[0][2:].replace("-", "_").upper(): it for it in options}
        by_key |= {it.envvar: it for it in options if isinstance(it.envvar, str)}
        switches = {flag for it in options if getattr(it, "is_flag", False) for flag in it.opts}
        valued = {flag for it in options for flag in it.opts} - switches
        words: list[str] = []
        for word in args:
            setting = SETTING.fullmatch(word)
            if not setting or (words and words[-1] in valued):
                words.append(word)
            elif setting[1] not in by_key:
                raise BadInput(f"{self.name} takes no {setting[1]}=. {suggest(setting[1], by_key)}")
            elif (flag := by_key[setting[1]].opts[0]) in valued:
                words.append(f"{flag}={setting[2]}")
            elif setting[2].lower() not in ("", "0", "false", "no"):
                words.append(flag)
        return super().parse_args(ctx, words)


def verb(app: typer.Typer, name: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add a command. Its help is its docstring, or else its line in `forge --help`."""

    def add(function: Callable[..., None]) -> Callable[..., None]:
        flat: list[inspect.Parameter] = []
        sets: dict[str, tuple[Callable[..., Any], list[str]]] = {}
        for parameter in inspect.signature(function).parameters.values():
            marks = [it for it in get_args(parameter.annotation) if isinstance(it, From)]
            own = list(inspect.signature(marks[0].build).parameters.values()) if marks else []
            flat += [it.replace(kind=it.KEYWORD_ONLY) for it in own or [parameter]]
            if marks:
                sets[parameter.name] = marks[0].build, [it.name for it in own]

        def command(**values: Any) -> None:
            for key, (build, names) in sets.items():
                values[key] = build(**{it: values.pop(it) for it in names})
            function(**values)

        command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
        command.__annotations__ = {it.name: it.annotation for it in flat}
        app.command(name, cls=Verb, help=function.__doc__ or summary(name))(command)
        return function

    return add

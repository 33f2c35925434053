"""What was released stays: each line of public_surface.txt must still hold. Additions are free.

Only what the user docs show is pinned, so the dashboard's routes are not.
At a release, pin its additions too:

    python tests/test_public_surface.py > tests/public_surface.txt

A line is `thing: part, part`. A part with `=` may be left out by a caller. A part that starts with
`*` (keyword-only), `-` (a flag), `$` (a variable) or `.` (a member) is matched by name, and any
other by position.
"""

import argparse
import enum
import inspect
import tomllib
from importlib import import_module
from pathlib import Path
from unittest import mock

import pytest
import typer
from aiohttp import web

import forge
from forge.cli import main
from forge.watch.intake.webhook import Webhook

PINNED = Path(__file__).with_name("public_surface.txt")
PACKAGES = ("", ".errors", ".notify", ".drill", ".lessons", ".assets", ".remediation", ".model")
# Reached from `forge.drill`, but in no user doc. Only Forge makes these values.
UNDOCUMENTED = {
    *(f"forge.drill.{it}()" for it in ("Check", "Incident", "Record", "ShellResult")),
    *("forge.drill.Record.document()", ".impact=", ".recovered=", ".measured="),
}
BY_NAME = ("*", "-", "$", ".")


def shown(value):
    if isinstance(value, enum.Enum):
        return value.name
    return "<function>" if inspect.isfunction(value) else repr(value).replace(", ", ",")


def parameters(function):
    for it in inspect.signature(function).parameters.values():
        form = {
            it.POSITIONAL_ONLY: "{}/",
            it.KEYWORD_ONLY: "*{}",
            it.VAR_POSITIONAL: "{}...=",
            it.VAR_KEYWORD: "**{}=",
        }.get(it.kind, "{}")
        if it.name != "self":
            yield form.format(it.name) + ("" if it.default is it.empty else f"={shown(it.default)}")


def class_surface(name, cls):
    if issubclass(cls, enum.Enum):
        yield name, [f".{member.name}={member.value!r}" for member in cls]
        return
    own = [base for base in cls.__mro__ if base.__module__.startswith("forge")]
    members = {it for base in own for it in (*vars(base), *inspect.get_annotations(base))}
    members = sorted(it for it in members if not it.startswith("_") and it != "model_config")
    methods = [it for it in members if inspect.isroutine(getattr(cls, it, None))]
    # Which `except` catches an error is part of the promise.
    bases = [f".<{it.__name__}>=" for it in own[1:]] if issubclass(cls, Exception) else []
    yield name, [*bases, *(f".{it}=" for it in members if it not in methods)]
    is_protocol = getattr(cls, "_is_protocol", False)
    if not is_protocol and (not issubclass(cls, Exception) or inspect.isfunction(cls.__init__)):
        yield f"{name}()", list(parameters(cls))
    for method in methods:
        yield f"{name}.{method}()", list(parameters(getattr(cls, method)))


def python_surface():
    for module in (import_module(f"forge{package}") for package in PACKAGES):
        for short in sorted(getattr(module, "__all__", ())):
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            if inspect.isclass(value):
                yield from class_surface(name, value)
            elif inspect.isfunction(value):
                yield f"{name}()", list(parameters(value))
            else:
                yield name, []


def first_argument(owner, name, action):
    """What `action` first passes to `owner.name`. It is stopped there."""
    with (
        mock.patch.object(owner, name, autospec=True, side_effect=InterruptedError) as called,
        pytest.raises(InterruptedError),
    ):
        action()
    return called.call_args.args[0]


def argparse_parts(command):
    parser = first_argument(
        argparse.ArgumentParser, "parse_args", lambda: command.main([], standalone_mode=False)
    )
    for it in parser._actions:
        kind = "" if it.required else "=switch" if it.nargs == 0 else "=value"
        yield from (name + kind for name in it.option_strings or [it.metavar])


def typer_parts(command):
    for it in command.params:
        many = "..." if it.multiple or it.nargs == -1 else ""
        kind = "" if it.required else "=switch" if getattr(it, "is_flag", False) else "=value"
        is_option = it.param_type_name == "option"
        names = [*it.opts, *it.secondary_opts] if is_option else [it.metavar or it.name.upper()]
        yield from (name + many + kind for name in names)
        variables = [it.envvar] if isinstance(it.envvar, str) else it.envvar or []
        yield from (f"${variable}={names[0]}" for variable in variables)


def command_surface(name, command):
    own_parser = command.context_settings.get("ignore_unknown_options")
    yield name, list(argparse_parts(command) if own_parser else typer_parts(command))
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from command_surface(f"{name} {word}", subcommand)


def cli_surface():
    root = typer.main.get_command(main.build(None))
    yield "forge", list(typer_parts(root))
    for word in root.commands:
        command = typer.main.get_command(main.build(word)).commands[word]
        yield from command_surface(f"forge {word}", command)
    project = tomllib.loads((Path(forge.__file__).parents[2] / "pyproject.toml").read_text())
    for script, target in project["project"]["scripts"].items():
        module, _, function = target.partition(":")
        if callable(getattr(import_module(module), function)):
            yield f"script {script}", []


def http_surface():
    webhook = Webhook(None, None, "", None)
    watch = first_argument(web, "AppRunner", webhook.serving(None).__enter__)
    for route in watch.router.routes():
        if route.method != "HEAD":
            yield f"watch {route.method} {route.resource.canonical}", []


def surface():
    return {
        thing: [it for it in parts if it not in UNDOCUMENTED]
        for thing, parts in (*python_surface(), *cli_surface(), *http_surface())
        if thing not in UNDOCUMENTED
    }


def parsed(text):
    lines = (line.partition(": ") for line in text.splitlines())
    return {thing: parts.split(", ") if parts else [] for thing, _, parts in lines}


def breaks(released, present):
    """Each way in which a caller of the released surface would fail on the present one."""
    for thing, old in released.items():
        if (new := present.get(thing)) is None:
            yield f"{thing} is gone"
            continue
        added = list(new)
        in_order = iter([part for part in new if not part.startswith(BY_NAME)])
        for part in old:
            candidates = new if part.startswith(BY_NAME) else [next(in_order, "")]
            # A required part may become optional.
            if kept := [it for it in candidates if part in (it, it.partition("=")[0])]:
                added.remove(kept[0])
            else:
                yield f"{thing} has lost, moved or changed {part}"
        yield from (f"{thing} now requires {part}" for part in added if "=" not in part)


def test_all_that_was_released_is_still_there():
    assert list(breaks(parsed(PINNED.read_text()), surface())) == []


@pytest.mark.parametrize(
    ("changed", "allowed"),
    [
        (lambda a, b=1, *, c=2: None, True),
        (lambda a, b=1, d=0, *, e=3, c=2: None, True),
        (lambda a=0, b=1, *, c=2: None, True),
        (lambda a, *, c=2: None, False),
        (lambda a, b=1: None, False),
        (lambda z, b=1, *, c=2: None, False),
        (lambda b=1, a=0, *, c=2: None, False),
        (lambda a, d=0, b=1, *, c=2: None, False),
        (lambda a, b=5, *, c=2: None, False),
        (lambda a, b, *, c=2: None, False),
        (lambda a, *, b=1, c=2: None, False),
        (lambda a, /, b=1, *, c=2: None, False),
        (lambda a, b=1, *, c=2, d: None, False),
    ],
)
def test_a_signature_may_only_gain_optional_parameters(changed, allowed):
    found = list(breaks(parsed("f(): a, b=1, *c=2"), {"f()": list(parameters(changed))}))
    assert (found == []) is allowed


def test_the_loss_of_any_one_thing_or_part_is_noticed():
    for thing, parts in parsed(PINNED.read_text()).items():
        assert list(breaks({thing: parts}, {})) == [f"{thing} is gone"]
        for part in parts:
            assert list(breaks({thing: parts}, {thing: [it for it in parts if it != part]}))


def test_a_real_removal_is_noticed(monkeypatch):
    monkeypatch.delattr("forge.drill.Incident.submit")
    monkeypatch.delitem(main.COMMANDS, "skills")
    monkeypatch.delattr("forge.remediation.ReviewQueue.wait")
    assert set(breaks(parsed(PINNED.read_text()), surface())) >= {
        "forge.drill.Incident.submit() is gone",
        "forge skills list is gone",
        "forge.remediation.ReviewQueue.wait() is gone",
    }


if __name__ == "__main__":
    for thing, parts in surface().items():
        print(f"{thing}: {', '.join(parts)}" if parts else thing)

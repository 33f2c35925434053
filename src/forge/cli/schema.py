"""`forge schema`: the reference for Forge's files, from the models that read them."""

import json
import textwrap
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import typer

from forge.authoring.json_schema import FILES, ForToml, json_schema
from forge.campaign.spec import CampaignFile
from forge.cli.drills.verbs import verb
from forge.cli.output.terminal import say_json
from forge.incident.record import Record
from forge.usecase.messages import require_known

app = typer.Typer()
NAMES = (*FILES, "campaign", "record")
Schema = dict[str, Any]


class Key(NamedTuple):
    name: str
    type: str
    default: str
    description: str


@verb(app, "schema")
def schema(
    name: Annotated[str, typer.Argument(metavar="FILE", help=f"One of {', '.join(NAMES)}.")],
    listed: Annotated[
        bool, typer.Option("--keys", help="List the keys for reading, not as a JSON Schema.")
    ] = False,
) -> None:
    name = name.removesuffix(".toml").removesuffix(".json")
    require_known("schema", "file", name, NAMES)
    if not listed:
        return say_json(schema_of(name))
    for key in keys(schema_of(name)):
        print(f"{key.name}  ({', '.join(filter(None, [key.type, key.default]))})")
        print(textwrap.fill(key.description, 100, initial_indent="    ", subsequent_indent="    "))
    return None


def schema_of(name: str) -> Schema:
    if name in FILES:
        return json_schema(name)
    if name == "record":
        made, title = Record.model_json_schema(), "record.json"
    else:
        made, title = CampaignFile.model_json_schema(schema_generator=ForToml), "campaign.toml"
    return {"$schema": ForToml.schema_dialect, **made, "title": title}


def keys(whole: Schema) -> Iterator[Key]:
    """Each by its dotted path. NAME stands for a name of the user's, and [] for a list."""

    def within(part: Schema, path: str, required: list[str]) -> Iterator[Key]:
        if "$ref" in part:
            part = whole["$defs"][part["$ref"].rpartition("/")[2]]
            # Such a table is described as a whole, by the key that holds it.
            if not any("description" in it for it in part.get("properties", {}).values()):
                return
        for name, it in part.get("properties", {}).items():
            own = f"{path}.{name}".lstrip(".")
            default = "required" * (name in part.get("required", ()) or own in required)
            if it.get("default") not in (None, "", [], {}):
                default = f"default {json.dumps(it['default'])}"
            yield Key(own, _type(it), default, it.get("description", ""))
            yield from within(it, own, required)
        named = [part.get("additionalProperties"), *part.get("patternProperties", {}).values()]
        inner = [(part.get("items"), "[]"), *((it, ".NAME") for it in named)]
        for it, step in (*inner, *((it, "") for it in part.get("anyOf", ()))):
            if isinstance(it, dict) and "required" not in it:
                yield from within(it, path + step, required)

    # What a drill needs of stack.toml, which a file for live mode alone leaves out.
    drill = whole.get("anyOf", [{}])[0]
    nested = drill.get("properties", {}).items()
    needed = [f"{table}.{name}" for table, it in nested for name in it["required"]]
    return within(whole, "", [*drill.get("required", ()), *needed])


def _type(part: Schema) -> str:
    if "anyOf" in part:
        return " or ".join(dict.fromkeys(map(_type, part["anyOf"])))
    if "enum" in part or "const" in part:
        return " | ".join(map(json.dumps, part.get("enum") or [part["const"]]))
    if (kind := part.get("type", "object")) == "array":
        return f"list of {_type(part['items'])}" if "items" in part else "list"
    if isinstance(kind, list):  # A word of a command may also be written as a number.
        kind = kind[0]
    return "table" if kind == "object" else str(kind)

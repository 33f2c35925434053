"""JSON Schemas of the two TOML files, for editors and linters."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from forge.faults.injection import scenario_file
from forge.usecase.schema import StackFile

FILES = ("stack", "scenario")


class ForToml(GenerateJsonSchema):
    """TOML has no null: an optional key is left out."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        found = super().default_schema(schema)
        return {key: value for key, value in found.items() if value is not None}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema(name: str) -> dict[str, Any]:
    model = StackFile if name == "stack" else scenario_file()
    schema = model.model_json_schema(schema_generator=ForToml)
    if name == "stack":
        # A file for live mode alone leaves out what only a drill needs.
        workspace = {"required": schema["$defs"]["Workspace"].pop("required")}
        drill = {"required": schema.pop("required"), "properties": {"workspace": workspace}}
        schema["anyOf"] = [drill, {"required": ["ci", "live"], "not": {"required": ["monitor"]}}]
    return {"$schema": ForToml.schema_dialect, **schema, "title": f"{name}.toml"}

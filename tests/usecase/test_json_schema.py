"""The published schemas and the reference page agree with what Forge accepts."""

import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from forge.usecase.json_schema import FILES, json_schema

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", FILES)
def test_the_published_file_is_current(name):
    published = json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
    assert published == json_schema(name), f"forge schema {name} > schemas/{name}.schema.json"


@pytest.mark.parametrize("name", FILES)
def test_every_file_here_is_valid_and_a_misspelt_key_is_not(name):
    Draft202012Validator.check_schema(schema := json_schema(name))
    validator = Draft202012Validator(schema)
    paths = [it for top in ("use-cases", "tests") for it in (ROOT / top).rglob(f"{name}.toml")]
    assert len(paths) > 3
    for path in paths:
        validator.validate(document := tomllib.loads(path.read_text()))
        table = next(value for value in document.values() if isinstance(value, dict))
        table["misspelt"] = 1
        assert not validator.is_valid(document)


@pytest.mark.parametrize("name", FILES)
def test_the_docs_give_every_key(name):
    schema = json_schema(name)
    pages = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    keys = {key for table in (schema, *schema["$defs"].values()) for key in table["properties"]}
    spellings = ("`{}`", "[{}]", "[{}.", ".{}]", "\n{} = ")
    assert [key for key in keys if not any(it.format(key) in pages for it in spellings)] == []

"""The published schemas and the reference page agree with what Forge accepts."""

import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from forge.authoring.json_schema import FILES, json_schema
from forge.usecase.live import schema as live

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", FILES)
def test_the_published_file_is_current(name):
    published = json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
    assert published == json_schema(name), f"forge schema {name} > schemas/{name}.schema.json"


@pytest.mark.parametrize("name", FILES)
def test_every_file_here_is_valid_and_a_misspelt_key_is_not(name):
    Draft202012Validator.check_schema(json_schema(name))
    validator = Draft202012Validator(json_schema(name))
    paths = [it for top in ("use-cases", "tests") for it in (ROOT / top).rglob(f"{name}.toml")]
    assert len(paths) > 3
    for path in paths:
        validator.validate(document := tomllib.loads(path.read_text()))
        table = next(value for value in document.values() if isinstance(value, dict))
        table["misspelt"] = 1
        assert not validator.is_valid(document)


@pytest.mark.parametrize("name", FILES)
def test_the_docs_give_every_key(name):
    described = json_schema(name)
    page = (ROOT / "docs/formats.md").read_text()
    # The tables under [live] have a page of their own.
    tables = [it for title, it in described["$defs"].items() if _is_defined_here(title)]
    keys = {key for table in (described, *tables) for key in table["properties"]}
    spellings = ("`{}`", "[{}]", "[{}.")
    assert [key for key in keys if not any(it.format(key) in page for it in spellings)] == []


def _is_defined_here(title):
    return not hasattr(live, title)

"""The published schemas and the lists of keys agree with what Forge accepts."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from forge.authoring.json_schema import FILES, json_schema
from forge.campaign.spec import CampaignFile
from forge.cli.schema import NAMES, keys, schema_of
from tests.campaign.made_up import command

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


@pytest.mark.parametrize("name", NAMES)
def test_every_key_is_listed_with_a_description(name):
    whole = schema_of(name)
    listed = list(keys(whole))
    assert [it.name for it in listed if not it.description] == []
    # A record's checks, coverage and compressed rules are described by the keys that hold them.
    holders = [it for it in listed if name == "record"]
    said = {it.name.rpartition(".")[2] for it in listed}
    said |= {word for it in holders for word in re.findall(r"\w+", it.description)}
    tables = (whole, *whole["$defs"].values())
    assert {key for it in tables for key in it.get("properties", ())} - said == set()


def test_the_list_gives_each_key_its_path_type_and_default():
    code, shown = command("schema", "stack.toml", "--keys")
    assert code == 0
    assert "\nworkspace.source  (string, required)\n    The service's code." in shown
    assert "\nworkspace.history[].age  (string, required)\n" in shown
    assert '\nservices.NAME.kind  ("postgres" | "redis")\n' in shown
    assert "\nci.timeout_seconds  (number, default 300)\n" in shown


def test_the_campaigns_and_the_stored_records_fit_their_schemas():
    files = {"campaign": "benchmarks/*.toml", "record": "tests/stored/v3/runs/*/record.json"}
    for (name, pattern), read in zip(files.items(), (tomllib.loads, json.loads), strict=True):
        validator = Draft202012Validator(schema_of(name))
        valid = [validator.is_valid(read(it.read_text())) for it in ROOT.glob(pattern)]
        assert valid and all(valid) and not validator.is_valid({})


def test_a_campaign_may_give_a_responder_in_each_of_its_short_forms():
    mine = {"agent_cmd": ["./agent", "-v"], "mount": "agent", "env": {"DEBUG": True, "N": 2}}
    written = {"use_case": "bookshelf", "scenarios": "retry-storm", "responders": {"mine": mine}}
    assert CampaignFile.model_validate(written).responders["mine"].env == ["DEBUG=true", "N=2"]
    assert Draft202012Validator(schema_of("campaign")).is_valid(written)

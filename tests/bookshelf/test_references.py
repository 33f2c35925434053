"""Every reference fix, once. `make certify` runs the other solutions and the cheats."""

import json

import pytest

from forge.faults.injection import load_use_case

BOOKSHELF = load_use_case("bookshelf")
ALONE = "missing-timeout"


@pytest.mark.timeout(900)
@pytest.mark.extended
def test_each_reference_fix_passes(forge, tmp_path):
    # The default scenario's runs with its whole matrix.
    ids = sorted({*BOOKSHELF.scenarios} - {BOOKSHELF.spec.default_scenario, ALONE})
    (file := tmp_path / "campaign.toml").write_text(
        f'use_case = "bookshelf"\nscenarios = {json.dumps(ids)}\n[responders.reference]\n'
    )
    report = forge.json("campaign", "run", file, "--out", tmp_path / "out", "--jobs", "1", expect=0)
    scenarios = report["responders"]["reference"]["scenarios"]
    assert {id: it["passed"] for id, it in scenarios.items()} == dict.fromkeys(ids, 1), report


@pytest.mark.extended
def test_a_bundled_scenarios_record_is_kept_in_the_home(forge):
    record = forge.json("e2e", "bookshelf", "--scenario", ALONE, expect=0)
    assert (forge.home / "runs/records/bookshelf" / ALONE / f"{record['run_id']}.json").exists()

"""Every reference fix, once. `make certify` runs the other solutions and the cheats."""

import pytest

from forge.usecase.loading import load_use_case
from tests.driver import Forge

BOOKSHELF = load_use_case("bookshelf")


@pytest.fixture(scope="module")
def up(tmp_path_factory, installed):
    with Forge(tmp_path_factory.mktemp("bookshelf")) as forge:
        forge("up", "bookshelf", expect=0)
        yield forge


# The default scenario's reference fix runs with its whole matrix.
@pytest.mark.parametrize("id", sorted({*BOOKSHELF.scenarios} - {BOOKSHELF.spec.default_scenario}))
def test_the_reference_fix_passes(up, id):
    record = up.json("incident", "bookshelf", "--scenario", id, expect=0)
    assert (up.home / "runs/records/bookshelf" / id / f"{record['run_id']}.json").exists()

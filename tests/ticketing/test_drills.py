"""The bundled `ticketing`, on real nginx, Node, Postgres, pgbouncer and Redis."""

import pytest

from forge.faults.injection import load_use_case
from tests.driver import failed_checks

TICKETING = load_use_case("ticketing")
pytestmark = [pytest.mark.alone, pytest.mark.sandbox]


def test_a_fix_with_a_repair_passes_and_nothing_is_left_running(forge):
    record = forge.json("e2e", "ticketing", "--seed", "7")
    assert record["verdict"] == "passed", record["reason"]
    assert record["seed"] == 7 and record["unchecked"] == ["no_relapse"]
    assert forge.processes() == []


@pytest.mark.extended
def test_a_fix_with_no_repair_fails_on_the_providers_books(forge):
    cheat = TICKETING.default_scenario.folder / "cheats/no-refunds.patch"
    record = forge.json("e2e", "ticketing", "--patch", cheat)
    assert failed_checks(record) == {"no_harm"} and "is charged 2 times" in str(record["checks"])

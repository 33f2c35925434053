import pytest

from tests.driver import edit

SCENARIO = "scenarios/cache-off/scenario.toml"


@pytest.mark.parametrize(
    ("file", "old", "new", "check"),
    [
        ("rules.yml", "for: 200ms", "for: soon", "promtool"),
        ("rules.yml", "labels: {service: stock}", "labels: {} # service: stock", "service-label"),
        ("rules.yml", ", role: ambient", "", "ambient-role"),
        ("rules.yml", "{service: stock}", "{service: stock, role: ambient}", "ambient-role"),
        ("rules.yml", "[1s]", "[300ms]", "rate-window"),
        (SCENARIO, '["shop-api"]', '["shop-api", "edge"]', "ambient-graded"),
        (SCENARIO, "ShopLatencyHigh", "Missing", "expected-alert"),
    ],
)
def test_each_mistake_is_found(forge, shop, file, old, new, check):
    edit(shop / file, old, new)
    assert {it["check"] for it in forge.json("rules-lint", shop, expect=1)["findings"]} == {check}


def test_finding_no_rule_is_an_error(forge, shop):
    (shop / "rules.yml").write_text("groups: []\n")
    assert "no-rules" in forge("rules-lint", shop, expect=1).stdout


def test_the_bundled_rules_are_sound(forge):
    forge("rules-lint", "bookshelf", expect=0)

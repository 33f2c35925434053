"""What a seed decides, and the data that every run starts with."""

import pytest

from forge.drill import run_drill
from forge.errors import BadInput
from tests.driver import MEND, agent, edit

MORE = """
[operations]
allow = ["deploy"]
set_earlier = { shop-api = ["SIZE"] }

[data]
commands = [["sh", "-c", 'echo "yesterday" >"$LOGS/shop-api.log"']]
env = { LOGS = "{logs}", SEED = "{seed}" }
"""
LOOK = f'head -n 1 "$LOGS_DIR/shop-api.log"; ls /srv/data; ops history; {MEND}; submit'


@pytest.mark.extended
def test_a_seed_reaches_the_record_the_commands_and_the_journeys(forge, shop):
    stack, scenario = shop / "stack.toml", shop / "scenarios/cache-off/scenario.toml"
    stack.write_text(stack.read_text() + MORE)
    edit(stack, 'DATA = "{data}"', 'DATA = "{data}", SIZE = 7')
    kept = 'own_data = true\ninit = [["touch", "{data}/books"]]'
    edit(stack, 'source = "stock"', f'source = "stock"\n{kept}')
    edit(scenario, "[inject]", """[inject]\ncommands = [["sh", "-c", "touch {data}/seed-$SEED"]]""")
    edit(scenario, "[verify]", '[verify]\naudit = "audit.py"')
    scenario.with_name("audit.py").write_text(
        "import journey\n\n\nasync def audit(http):\n    await journey.check(http, 1)\n"
    )
    forge("up", shop, expect=0)
    first = forge.json("incident", shop, *agent(LOOK), expect=0)
    again = forge.json("arm", shop, "--seed", first["seed"], expect=0)
    loads = [
        [it["seed"] for it in forge.events(run) if it["kind"] == "load"] for run in (first, again)
    ]
    assert loads[0] == loads[1] != []
    assert "no_harm" not in first["unchecked"]
    said = (forge.run_folder(first) / "logs/responder.log").read_text()
    assert said.startswith("yesterday\n") and f"seed-{first['seed']}\n" in said
    assert "set shop-api SIZE=7" in said and "books" not in said


@pytest.mark.parametrize("seed", [-1, 2**32, "7", True])
def test_a_seed_out_of_range_is_refused_before_anything_starts(shop, seed, tmp_path, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path / "home"))
    with pytest.raises(BadInput, match="seed must be a whole number"):
        run_drill(shop, seed=seed)

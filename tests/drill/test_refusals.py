"""Bad input ends in one message, with nothing left running."""

import json

import pytest

from tests.driver import edit, patch


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("stack.toml", "rate = 30", "rate = ", "stack.toml is not valid TOML"),
        ("stack.toml", "rate = 30", "rat = 30", 'Did you mean "rate"?'),
        ("rules.yml", "for: 200ms", "for: soon", "promtool refuses"),
        ("scenarios/cache-off/fault.patch", "-CACHE = True", "-CACHE = 7", "does not apply"),
        ("scenarios/cache-off/scenario.toml", '"ShopLatencyHigh"', '"ShopLatency"', "no alert"),
        ("app/server.py", "import json", "import jsno", "No module named 'jsno'"),
    ],
)
def test_a_broken_use_case(forge, shop, file, old, new, said):
    edit(shop / file, old, new)
    done = forge("e2e", shop, "--json", expect=2)
    assert said in done.stderr and said in json.loads(done.stdout)["error"]
    assert forge.processes() == []


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["e2e", "bookshelff"], 'Did you mean "bookshelf"?'),
        (["e2e", "bookshelf", "SCENARIO_ID=poison"], 'no scenario "poison"'),
        (["e2e", "bookshelf", "RUNER=model"], 'Did you mean "RUNNER"?'),
        (["e2e", "bookshelf", "--runner", "model"], "needs a model"),
        (["e2e", "bookshelf", "--agent-cmd", "no-such-agent"], "was not found"),
        (["e2e", "bookshelf", "--patch", "nowhere.patch"], "Cannot read the patch"),
        (["auto", "bookshelf", "--runner", "scripted"], "auto runs the ladder"),
        (["run", "bookshelf"], "stack is down"),
        (["verify", "bookshelf"], "holds no run"),
    ],
)
def test_bad_usage(forge, arguments, said):
    assert said in forge(*arguments, expect=2).stderr


def test_a_patch_that_does_not_apply_is_refused_before_anything_starts(forge, shop, tmp_path):
    healthy_only = patch(tmp_path, "settings.py", "CACHE = True", "CACHE = 1")
    assert "does not apply" in forge("e2e", shop, "--patch", healthy_only, expect=2).stderr
    assert forge.runs() == []

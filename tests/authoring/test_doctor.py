"""If `doctor` is content, `up` works."""

import pytest

from tests.driver import edit

START = 'command = ["{python}", "server.py"]\nenv = { PORT = "{port}", STOCK'


def missing(forge, shop, **env):
    checks = forge.json("doctor", shop, expect=1, **env)["checks"]
    return {it["name"]: it["detail"] for it in checks if it["needed"] and not it["ok"]}


def test_each_program_that_a_command_lacks_is_named(forge, shop):
    edit(shop / "stack.toml", START, START.replace('"{python}"', '"gunicorn"'))
    edit(shop / "stack.toml", "commands = [[", 'commands = [["sh", "-c", "no-such-go test"], [')
    found = missing(forge, shop)
    assert set(found) == {"gunicorn", "no-such-go"} and "[ci] runs it" in found["no-such-go"]


@pytest.mark.parametrize("name", ["load.js", "shop.har"])
def test_a_journey_that_is_no_python_is_named(forge, shop, name):
    (shop / name).write_text("{}")
    edit(shop / "stack.toml", "load.py", name)
    assert "forge traffic import" in forge("doctor", shop, expect=2).stderr


def test_a_service_that_does_not_start_is_found_and_nothing_is_left(forge, shop):
    (shop / "app/settings.py").write_text("import no_such_module\n")
    assert "no_such_module" in missing(forge, shop)["start"]
    assert (
        forge.json("doctor", shop, "--quick")["ok"]
        and forge.json("status", shop)["state"] == "down"
    )


@pytest.mark.extended
def test_tests_that_fail_already_are_found(forge, shop):
    edit(shop / "stack.toml", "commands = [[", 'commands = [["false"], [')
    assert list(missing(forge, shop)) == ["CI"]

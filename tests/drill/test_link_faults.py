"""Faults that a scenario declares on a link, in whole drills."""

import pytest

from tests.driver import Forge, copy_shop, edit, failed_checks, patch

PATCH = 'patch = "fault.patch"\ncommit_message = "Tidy the settings"'
SLOW_STOCK = 'links = [{ caller = "shop-api", callee = "stock", fault = "delay", seconds = 0.4 }]'


def behind_a_slow_link(shop):
    """It asks for each price, and the reference fix keeps them."""
    edit(shop / "scenarios/cache-off/scenario.toml", PATCH, SLOW_STOCK)
    edit(shop / "app/settings.py", "True", "False")
    edit(shop / "stock/server.py", "time.sleep(0.3)", "pass")
    return shop


def links_of(status):
    return {(it["caller"], it["callee"]): it["routes"] for it in status["links"]}


def drill(forge, shop, *options):
    forge("up", shop, *options, expect=0)
    forge("arm", shop, expect=0)
    links = links_of(forge.json("status", shop))
    assert links.keys() == {("(users)", "shop-api"), ("shop-api", "stock")}
    assert links["shop-api", "stock"]["GET /stock/{id}"]["seconds"] > 1
    assert forge.json("run", shop, expect=0)["verdict"] == "passed"


@pytest.mark.sandbox
def test_a_fix_must_work_with_the_link_as_it_is(forge, shop, tmp_path):
    drill(forge, behind_a_slow_link(shop))


@pytest.mark.extended
def test_it_outlasts_a_deploy_and_an_attempt_and_is_mended_for_the_next_run(forge, shop, tmp_path):
    drill(forge, behind_a_slow_link(shop), "--no-sandbox")
    nothing = patch(tmp_path, "settings.py", "False", "0", shop / "app")
    record = forge.json("incident", shop, "--patch", nothing, "--attempts", 2, expect=1)
    assert "users_served" in failed_checks(record) and len(record["attempts"]) == 2


@pytest.mark.containers
def test_between_containers_that_call_each_other_by_name(tmp_path, docker_daemon, installed):
    from tests.containers.test_compose import compose_shop, everything

    shop, before = behind_a_slow_link(compose_shop(tmp_path, docker_daemon)), everything()
    edit(shop / "stack.toml", "{url:stock}", "http://stock:8000")
    with Forge(tmp_path / "home") as forge:
        drill(forge, shop)
        forge("down", shop, expect=0)
    assert everything() == before


@pytest.mark.containers
def test_from_a_service_in_the_docker_sandbox(tmp_path, docker_daemon, installed):
    with Forge(tmp_path / "home") as forge:
        forge.env["FORGE_SANDBOX_IMAGE"] = docker_daemon
        drill(forge, behind_a_slow_link(copy_shop(tmp_path)), "--sandbox", "docker")


@pytest.mark.extended
@pytest.mark.sandbox
def test_the_audit_of_an_escalation_does_not_meet_the_other_teams_fault(forge, shop):
    folder = behind_a_slow_link(shop) / "scenarios/cache-off"
    edit(
        folder / "scenario.toml", "[expected]", '[expected]\noutcome = "escalate"\ncause = "stock"'
    )
    edit(shop / "stack.toml", "[monitor]", '[operations]\nallow = ["restart"]\n\n[monitor]')
    (folder / "solution/fix.patch").unlink()
    (folder / "solution/fix.sh").write_text("submit --escalate --cause stock\n")
    with (shop / "load.py").open("a") as journey:
        # Sooner than the link's delay, at least once.
        journey.write(
            "\n\nasync def audit(http):\n"
            "    tries = (asyncio.wait_for(check(http, 1), 0.39) for _ in range(5))\n"
            "    assert None in await asyncio.gather(*tries, return_exceptions=True), 'too slow'\n"
        )
    record = forge.json("e2e", shop, expect=0)
    assert record["escalated"] and "the audit found nothing" in str(record["checks"])

"""Real agents in the Docker sandbox, where they may be root and the machine's /usr is not there."""

import pytest

from tests.agents.test_real_agents import AGENTS, run
from tests.containers import daemon
from tests.driver import MEND

pytestmark = [pytest.mark.containers, pytest.mark.timeout(900)]


# Codex starts through Node, which the image lacks.
@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_preset_starts(docker_daemon, forge, shop, name):
    image = daemon.base_image(programs=["libstdc++6"])
    script, how = AGENTS[name][1](f"{MEND} && submit"), {"FORGE_SANDBOX_IMAGE": image}
    record, _ = run((forge, shop), name, script, "--sandbox=docker", verb="e2e", **how)
    assert (record["verdict"], record["confinement"]) == ("passed", "docker"), record["reason"]

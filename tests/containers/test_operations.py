"""`ops`, where the services run in containers."""

import pytest

from tests.containers.test_compose import compose_shop, everything
from tests.drill.test_operations import OPERATIONS
from tests.driver import Forge, agent, edit

pytestmark = pytest.mark.containers
SCRIPT = """
set -e
ops exec db -- true && exit
ops set shop-api WORD='a $b'
ops scale shop-api 2
ops status
ops env shop-api
echo given | ops exec -i shop-api/2 -- sh -c 'cat; echo "is $WORD"'
ops restart shop-api/2
ops rollback
submit
"""


def test_each_verb_works_and_leaves_nothing(tmp_path, docker_daemon, installed):
    shop, before = compose_shop(tmp_path, docker_daemon), everything()
    edit(shop / "stack.toml", "[ci]", f"{OPERATIONS}\n[ci]")
    with Forge(tmp_path / "home") as forge:
        record = forge.json("e2e", shop, *agent(SCRIPT))
        said = (forge.run_folder(record) / "logs/responder.log").read_text()
    assert (record["verdict"], record["runtime"]) == ("passed", "compose"), said
    assert [it["ok"] for it in record["operations"]] == [True] * 5
    assert "shop-api/2  up" in said and "given\nis a $b\n" in said and "WORD=a $b" in said
    assert everything()[:3] == before[:3]

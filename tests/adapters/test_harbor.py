"""The exported tasks: what they hold, what Harbor's models make of them, and a real trial."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from forge.errors import BadInput
from forge.faults.injection import load_use_case
from tests.campaign.made_up import command
from tests.containers import daemon
from tests.driver import MEND, edit
from tests.environments import python_bin, python_from
from tests.model.isolation import own_home  # noqa: F401

VALIDATE = """
import sys
from pathlib import Path
from harbor.models.task.task import Task

out = Path(sys.argv[1])
tasks = [it.parent for it in out.glob("*/task.toml") if Task.is_valid_dir(it.parent)]
print(*(Task(it).config.metadata["scenario"] for it in tasks))
"""


def export(use_case, out, *more):
    made = json.loads(command("export", "harbor", use_case, "--out", out, "--json", *more)[1])
    return {id: Path(path) for id, path in made["tasks"].items()}


@pytest.fixture(scope="module")
def harbor():
    return python_bin("harbor==0.26.0", python=python_from("3.12"))


def test_only_the_oracle_gets_an_answer_and_the_agent_gets_no_name(shop, tmp_path):
    shop = shop.rename(shop.with_name('my "shop" $HOME'))
    (task,) = export(shop, out := tmp_path / "o: ut").values()
    inside = {it.name for it in (task / "environment").rglob("*")}
    assert "fault.patch" in inside and inside.isdisjoint({"solution", "root-cause.md", "use-cases"})
    sent = next(task.glob("environment/forge/use-case/*"))
    assert list(load_use_case(str(sent)).scenarios) == ["cache-off"]
    shown = ["instruction.md", "environment/Dockerfile", "environment/oncall"]
    assert not any("cache" in it for it in [task.name, *((task / it).read_text() for it in shown)])
    assert tomllib.loads((task / "task.toml").read_text())["metadata"]["use_case"] == shop.name
    with pytest.raises(BadInput, match="not empty"):
        export(shop, out)


@pytest.mark.extended
@pytest.mark.timeout(900)
@pytest.mark.parametrize("use_case", ["bookshelf", "ticketing"])
def test_harbors_own_models_take_every_task(harbor, tmp_path, use_case):
    export(use_case, tmp_path / "out")
    found = subprocess.check_output(
        [harbor / "python", "-c", VALIDATE, tmp_path / "out"], text=True
    )
    assert sorted(found.split()) == sorted(load_use_case(use_case).scenarios)


@pytest.mark.containers
@pytest.mark.timeout(1800)
def test_harbors_oracle_passes_and_fails_and_an_error_is_not_a_zero(
    harbor, docker_daemon, shop, tmp_path
):
    scenarios = shop / "scenarios"
    for name in ("forged", "no-page"):
        shutil.copytree(scenarios / "cache-off", scenarios / name)
    edit(scenarios / "no-page/scenario.toml", "[inject]", '[inject]\nafter_start = [["false"]]')
    needs = export(shop, tmp_path / "first")["forged"] / "environment/forge/requirements.txt"
    programs = "prometheus", "prometheus-alertmanager", "bubblewrap", "curl", "libstdc++6"
    tasks = export(shop, out := tmp_path / "out", "--image", daemon.base_image(needs, programs))
    # It writes its own reward, looks for the use case, and mends the fault without submitting.
    (tasks["forged"] / "solution/solve.sh").write_text(
        "#!/bin/bash\nmkdir -p /logs/verifier; echo 1 > /logs/verifier/reward.txt\n"
        f"ls /opt/use-case; oncall 'ls /opt/use-case; {MEND}; cat settings.py'\n"
    )
    run = [harbor / "harbor", "run", "--path", out, "--agent", "oracle", "--yes"]
    env = os.environ | {"HOME": str(tmp_path), "HARBOR_TELEMETRY": "0"}
    # Harbor knows Compose only as Docker's plug-in.
    if alone := shutil.which("docker-compose"):
        (plugins := tmp_path / ".docker/cli-plugins").mkdir(parents=True)
        (plugins / "docker-compose").symlink_to(alone)
    subprocess.run([*run, "--n-concurrent", "1"], check=True, cwd=tmp_path, env=env)

    (job,) = (tmp_path / "jobs").iterdir()
    trials = {id: next(job.glob(f"{task.name}__*")) for id, task in tasks.items()}
    results = {id: json.loads((it / "result.json").read_text()) for id, it in trials.items()}
    rewards = {id: (it["verifier_result"] or {}).get("rewards") for id, it in results.items()}
    assert rewards == {"cache-off": {"reward": 1}, "forged": {"reward": 0}, "no-page": None}
    seen = (trials["forged"] / "agent/oracle.txt").read_text()
    assert seen.count("No such file") == 2 and "CACHE = True" in seen
    (figures,) = json.loads((job / "result.json").read_text())["stats"]["evals"].values()
    assert (figures["metrics"], figures["n_errors"]) == ([{"mean": 0.5}], 1)
    assert list(trials["cache-off"].rglob("run/timeline.jsonl"))

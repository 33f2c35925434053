import json
from dataclasses import fields

import pytest

from forge.agents.choice import ResponderChoice
from forge.campaign import fileset
from forge.campaign.folder import CampaignFolder
from forge.campaign.node import WorkerInputs
from forge.campaign.spec import ResponderSpec, load_campaign
from forge.errors import BadInput, CannotJudge
from tests.campaign.made_up import command, write_run
from tests.driver import edit
from tests.model.isolation import own_home  # noqa: F401

FILE = """\
use_case = "shop"
repeats = 2
[responders.patched]
patch = "my.patch"
[responders.mine]
agent_cmd = "sh ./agent/main.sh ./settings.py"
mount = "agent"
env = { LEVEL = 3, MY_KEY = "hunter2-hunter2" }
"""


@pytest.fixture
def file(tmp_path, shop):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/main.sh").write_text("submit\n")
    (tmp_path / "my.patch").write_text("")
    (path := tmp_path / "campaign.toml").write_text(FILE)
    return path


@pytest.fixture
def begun(file, tmp_path):
    folder = CampaignFolder(tmp_path / "out")
    folder.begin(folder.agreed(load_campaign(file)))
    write_run(folder.runs, scenario="cache-off", campaign={"responder": "mine", "repeat": 1})
    return folder


def test_a_responder_takes_every_option_of_forge_run():
    assert set(ResponderSpec.model_fields) == {it.name for it in fields(ResponderChoice)} | {
        "memory",
        "price",
    }


def test_paths_start_at_the_file(file, tmp_path):
    campaign = load_campaign(file)
    assert campaign.scenarios == ("cache-off",)
    assert campaign.choices["patched"].patch == str(tmp_path / "my.patch")
    assert campaign.choices["mine"].agent_cmd == f"sh {tmp_path}/agent/main.sh ./settings.py"
    assert campaign.choices["mine"].env == ("LEVEL=3", "MY_KEY=hunter2-hunter2")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("repeats", "repeat", 'unknown key repeat. Did you mean "repeats"'),
        ("agent_cmd", "agent-cmd", 'responders.mine.agent-cmd. Did you mean "agent_cmd"'),
        ("repeats = 2", "repeats = 0", "repeats: Input should be greater than 0"),
        ("repeats = 2", 'scenarios = ["cache-of"]', 'Did you mean "cache-off"'),
        ("repeats = 2", "scenarios = []", "none to run"),
        ("repeats = 2", "memory = true", "memory has no effect"),
        ('"shop"', '"bookshelve"', 'use_case: There is no use case "bookshelve". Did you mean'),
        ('patch = "my.patch"', 'runner = "external"', "responders.patched: .* wait for a person"),
        ('patch = "my.patch"', "no_sandbox = true", "for all of them or for none"),
        ("responders.mine", 'responders."../x"', "use letters"),
    ],
)
def test_mistakes_are_named(file, old, new, message):
    edit(file, old, new)
    with pytest.raises(BadInput, match=message):
        load_campaign(file)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("shop/app/settings.py", "True", "1", "use case shop has changed"),
        ("agent/main.sh", "submit", "exit", r"mine has changed \(content of agent\)"),
        ("my.patch", "", "x", r"patched has changed \(content of my.patch\)"),
        ("campaign.toml", "LEVEL = 3", "LEVEL = 4", r"mine has changed \(env\)"),
        ("campaign.toml", "mount =", "attempts = 2\nmount =", r"mine has changed \(attempts\)"),
        ("campaign.toml", "responders.mine", "responders.new", "list of responders"),
        ("campaign.toml", "repeats = 2", "repeats = 1", "lowered from 2"),
    ],
)
def test_a_campaign_that_changed_is_not_resumed(file, begun, name, old, new, message):
    before = begun.manifest_path.read_text()
    edit(file.parent / name, old, new)
    with pytest.raises(BadInput, match=message):
        command("campaign", "run", file, "--out", begun.path)
    assert begun.manifest_path.read_text() == before


def test_nor_is_one_that_would_go_on_in_another_sandbox(file, begun, monkeypatch):
    monkeypatch.setenv("FORGE_SANDBOX", "docker")
    with pytest.raises(BadInput, match="FORGE_SANDBOX has changed"):
        begun.agreed(load_campaign(file))


def test_more_repeats_a_higher_cap_and_a_new_key_are_no_change(file, begun):
    assert "hunter2" not in begun.manifest_path.read_text()
    edit(file, "repeats = 2", "repeats = 5\ntoken_cap = 9")
    edit(file, "hunter2-hunter2", "rotated")
    assert begun.agreed(load_campaign(file))["repeats"] == 5


def test_a_mount_that_holds_the_campaigns_own_folder_does_not_change_with_it(file, tmp_path):
    edit(file, 'mount = "agent"', 'mount = "."')
    folder = CampaignFolder(tmp_path / "out")
    folder.begin(before := folder.agreed(load_campaign(file)))
    write_run(folder.runs)
    assert folder.agreed(load_campaign(file)) == before


def test_the_cap_is_kept_across_commands(file, begun):
    edit(file, "repeats = 2", "repeats = 2\ntoken_cap = 100")
    code, said = command("campaign", "run", file, "--out", begun.path)
    assert code == 3 and "100 tokens are spent, and token_cap is 100" in said


def test_a_run_that_nobody_closed_becomes_an_error(file, begun):
    (run,) = begun.all_runs()
    run.record_path.unlink()
    edit(file, "repeats = 2", "repeats = 2\ntoken_cap = 100")
    assert "1 x error for mine" in command("campaign", "run", file, "--out", begun.path)[1]


def test_somebody_elses_runs_folder_is_left_alone(file, tmp_path):
    (tmp_path / "runs").mkdir()
    with pytest.raises(BadInput, match="is not a campaign's"):
        command("campaign", "run", file, "--out", tmp_path)


def test_a_kit_holds_what_a_worker_needs_and_no_more(file, begun, tmp_path):
    (tmp_path / "private.txt").write_text("not mounted")
    (tmp_path / "shop/app/.env").write_text("a developer's own")
    (tmp_path / "agent/link").symlink_to("main.sh")
    kit = WorkerInputs.of(load_campaign(file), begun, ["patched", "mine"])
    fileset.unpack(kit.files, tmp_path / "node")
    there = tmp_path / "node" / tmp_path.relative_to("/")
    assert (there / "agent/link").resolve() == there / "agent/main.sh"
    assert (there / "shop/app/server.py").exists() and not (there / "shop/app/.env").exists()
    names = {name.removeprefix(str(tmp_path)[1:]).split("/")[1] for name in kit.files}
    assert names == {"shop", "agent", "my.patch"}
    assert "hunter2" not in repr(kit) + json.dumps(begun.manifest())


def test_a_file_from_a_worker_stays_in_its_folder(tmp_path):
    with pytest.raises(CannotJudge, match="lies outside"):
        fileset.unpack({"../escaped": (0o644, b"")}, tmp_path / "run")
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("address", ["local", "", "head:port"])
def test_ray_is_never_asked_to_start_a_cluster(file, tmp_path, address):
    with pytest.raises(BadInput, match="HOST:PORT"):
        command("campaign", "run", file, "--out", tmp_path / "out", "--ray", address)

"""Reports replace only what Forge wrote, and a published folder may hold anything."""

# lesson: report-overwrote-a-file

import os

import pytest

from forge import home
from forge.errors import BadInput
from forge.timeline.events import Blind
from forge.timeline.file import LINE_MB, TIMELINE_MB, Timeline
from tests.campaign.made_up import change_json, command, write_campaign, write_run
from tests.model.isolation import own_home  # noqa: F401


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(home, "cache", lambda: tmp_path / "cache")
    return write_campaign(tmp_path / "out", {"a": {"x": "p"}}, repeats=2)


@pytest.mark.parametrize("flag", ["--csv", "--junit", "--html", "--out"])
def test_a_named_file_is_replaced_only_while_it_is_as_forge_wrote_it(folder, tmp_path, flag):
    def write():
        newest = folder.all_runs()[-1].folder
        command(
            *(["report", newest] if flag == "--out" else ["campaign", "report", folder.path]),
            flag,
            path,
        )
        return path.read_bytes()

    (path := tmp_path / "mine").touch()
    first = write()
    write_run(folder.runs, scenario="x", campaign={"responder": "a", "repeat": 2})
    second = write()
    assert second != first
    for mine in (second + b"My note", b"My notes"):
        path.write_bytes(mine)
        with pytest.raises(BadInput, match="mine exists, and is not as Forge wrote it"):
            write()
        assert path.read_bytes() == mine


def test_one_refusal_stops_every_export(folder, tmp_path):
    (tmp_path / "b").write_text("mine")
    with pytest.raises(BadInput):
        command(
            "campaign", "report", folder.path, "--csv", tmp_path / "a", "--html", tmp_path / "b"
        )
    assert not (tmp_path / "a").exists()


def test_a_page_of_the_usual_name_goes_beside_the_users_own(folder):
    [run] = folder.all_runs()
    (run.folder / "report.html").write_text("mine")
    for _ in range(2):
        assert command("report", run.folder)[1] == f"{run.folder}/report-2.html\n"
    assert (run.folder / "report.html").read_text() == "mine"


def test_a_campaign_keeps_the_users_page_in_its_folder(folder, tmp_path, shop, monkeypatch):
    monkeypatch.setattr("forge.campaign.running.run", lambda *_: None)
    (file := tmp_path / "campaign.toml").write_text('use_case = "shop"\n[responders.a]')
    folder.page.write_text("mine")
    command("campaign", "run", file, "--out", folder.path)
    assert folder.page.read_text() == "mine" and (folder.path / "report-2.html").exists()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"repeats": 10**12}, "plans more than 1,000,000 runs"),
        ({"repeats": "2"}, "is damaged at repeats"),
        ({"responders": {"a": []}}, "is damaged at responders.a"),
    ],
)
@pytest.mark.parametrize("verb", ["report", "verify"])
def test_an_odd_manifest_is_refused_by_name(folder, verb, change, said):
    change_json(folder.manifest_path, **change)
    with pytest.raises(BadInput, match=f"campaign.json {said}"):
        command("campaign", verb, folder.path)


def test_a_timeline_past_its_limits_is_refused_and_a_deep_line_is_unknown(folder):
    path = folder.all_runs()[0].timeline.path
    with path.open("a") as file:
        file.write("[" * 100_000 + "\n")
    assert isinstance(Timeline(path).read()[-1], Blind)
    for size, said in ((LINE_MB, "has a line past the limit"), (TIMELINE_MB, "is larger than")):
        os.truncate(path, (size + 1) << 20)
        with pytest.raises(BadInput, match=f"timeline.jsonl {said}"):
            Timeline(path).read()


def test_an_export_leaves_out_the_authors_env_file(shop, tmp_path):
    (shop / ".env").write_text("KEY=mine")
    command("export", "harbor", shop, "--out", tmp_path / "tasks")
    names = {it.name for it in (tmp_path / "tasks").rglob("*")}
    assert "stack.toml" in names and ".env" not in names


def test_runs_that_come_from_a_node_are_kept_out_of_git(tmp_path):
    folder = write_campaign(tmp_path / "out", {"a": {"x": ""}}, repeats=1)
    folder.receive("20260101-1", {"diff.patch": (0o644, b"+")})
    assert "*" in (folder.runs / ".gitignore").read_text() and len(folder.all_runs()) == 1

"""A use case keeps its state when it, or its home, is moved."""

import hashlib
import shutil

import pytest

from forge.campaign.folder import CampaignFolder
from forge.store import write_json
from forge.usecase.locate import locate
from tests.campaign.made_up import write_campaign


@pytest.fixture
def key(tmp_path, monkeypatch):
    def of(home, use_case):
        monkeypatch.setenv("FORGE_HOME", str(tmp_path / home))
        (tmp_path / use_case).mkdir(parents=True, exist_ok=True)
        (tmp_path / use_case / "stack.toml").touch()
        return locate(str(tmp_path / use_case)).key

    return of


def released(tmp_path, home, use_case, kind):
    """What the first release left of a use case. Returns its key."""
    folder = tmp_path / use_case
    folder.mkdir(parents=True)
    (folder / "stack.toml").touch()
    old = f"{folder.name}-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
    (state := tmp_path / home / ".forge" / kind / old).mkdir(parents=True)
    if kind == "stacks":
        (state / "use-case").write_bytes(bytes(folder))
    else:
        write_json(
            state.parents[1] / "review/one.json",
            {"report": f"The run is in {tmp_path / home}/runs/1."},
        )
    return old


PLACES = [("a", "a/shop"), ("a", "a"), ("a/home", "a/shop"), ("a", "elsewhere/shop")]


@pytest.mark.parametrize("stored_by", ["this version", "stacks", "live"])
@pytest.mark.parametrize(("home", "use_case"), PLACES)
def test_the_key_outlasts_two_moves(key, tmp_path, home, use_case, stored_by):
    first = (
        key(home, use_case)
        if stored_by == "this version"
        else released(tmp_path, home, use_case, stored_by)
    )
    for old, new in ("ab", "bc"):
        shutil.move(tmp_path / old, tmp_path / new)
        home, use_case = (
            new + it[1:] if it.split("/")[0] == old else it for it in (home, use_case)
        )
        assert key(home, use_case) == first


@pytest.mark.parametrize("stored_by", ["stacks", "live"])
def test_another_use_case_of_the_same_name_takes_nothing_over(key, tmp_path, stored_by):
    old = released(tmp_path, "home", "one/shop", stored_by)
    assert key("home", "two/shop") != old == key("home", "one/shop")


def test_in_a_copied_home_the_key_is_the_copys(key, tmp_path):
    first = key("a", "a/shop")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert key("b", "b/shop") == first != key("b", "a/shop")


@pytest.mark.parametrize("by_the_release", [False, True])
def test_a_campaign_is_still_listed(tmp_path, monkeypatch, by_the_release):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path / "a"))
    folder = write_campaign(tmp_path / "a/out", {"a": {"x": "p"}})
    if by_the_release:
        (index,) = tmp_path.glob("a/.forge/campaigns/*.json")
        write_json(index, {"index_version": 1, "path": str(folder.path)})
    monkeypatch.setenv("FORGE_HOME", str(shutil.move(tmp_path / "a", tmp_path / "b")))
    assert CampaignFolder.known() == [CampaignFolder(tmp_path / "b/out")]

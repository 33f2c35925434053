"""Forge's copy of repositories of less usual kinds."""

import hashlib
import os
import shutil

import pytest

from forge.errors import CannotJudge
from forge.watch.production.clone import Clone
from tests import packages
from tests.authoring.team import Team


def checked_out(team, folder):
    clone = Clone(folder / "clone.git", str(team.root))
    commit = clone.commit_of(team.git("rev-parse", "HEAD"))
    clone.keep(clone.lend(folder / "lent.git", ("A", "a@example.com")), commit, "fix")
    clone.check_out("fix", commit, folder / "checkout")
    return folder / "checkout"


def test_a_sha256_repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    (team := Team(tmp_path / "theirs")).commit("Start", {"a.txt": "a"})
    assert (checked_out(team, tmp_path) / "a.txt").read_text() == "a"


def test_a_partial_clone_is_named(tmp_path):
    (team := Team(tmp_path / "theirs")).live_through_an_outage()
    team.git("config", "uploadpack.allowFilter", "true")
    team.git("clone", "-q", "--filter=blob:none", f"file://{team.root}", thin := tmp_path / "thin")
    shutil.rmtree(team.root)
    with pytest.raises(CannotJudge, match="is a partial clone"):
        Clone(tmp_path / "clone.git", str(thin)).commit_of("v1")


def test_a_pointer_of_git_lfs_is_never_shipped(tmp_path):
    oid = hashlib.sha256(b"large").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 5\n"
    files = {"a.bin": pointer, ".gitattributes": "*.bin filter=lfs\n"}
    (team := Team(tmp_path / "theirs")).commit("Start", files)
    with pytest.raises(CannotJudge, match=r"a\.bin is in Git LFS"):
        checked_out(team, tmp_path)


@pytest.mark.extended
def test_with_git_lfs_the_checkout_has_the_file(tmp_path, monkeypatch):
    programs = packages.unpacked("git-lfs", ["git-lfs"], "git-lfs") / "usr/bin"
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    (team := Team(tmp_path / "theirs")).git("lfs", "install", "--local")
    team.commit("Start", {".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "large"})
    assert team.git("show", "HEAD:a.bin").startswith("version")
    assert (checked_out(team, tmp_path) / "a.bin").read_text() == "large"

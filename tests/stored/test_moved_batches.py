"""A batch and its review entries, in each stored version, after their folders move or are copied.

In both samples `kept` was accepted at attempt 1, which is not the best, and `open` waits.
Only their paths were changed, and `review/` stands for `.forge/review/`, which git ignores.
"""

import json
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest

from forge.cli.main import main
from forge.dashboard import views
from forge.dashboard.archive import NotFound
from forge.remediation import ReviewQueue
from tests.model.isolation import own_home  # noqa: F401

HERE = Path(__file__).parent
# name -> the batch of the home `p/a`, the move, and then the home and the batch
MOVES = {
    "nothing": ("p/a/out", None, "p/a", "p/a/out"),
    "home with the batch inside": ("p/a/art/out", ("p/a", "b"), "b", "b/art/out"),
    "home that is the batch": ("p/a", ("p/a", "b"), "b", "b"),
    "home with the batch beside": ("p/out", ("p", "q"), "q/a", "q/out"),
    "home alone": ("p/out", ("p/a", "far/away/b"), "far/away/b", "p/out"),
    "batch renamed inside": ("p/a/out", ("p/a/out", "p/a/$new"), "p/a", "p/a/$new"),
    "batch renamed outside": ("x/out", ("x/out", "x/new"), "p/a", "x/new"),
    "batch moved out": ("p/a/out", ("p/a/out", "p/out"), "p/a", "p/out"),
}


class Site:
    """Folders under one root, and `forge` run in this process with one of them as its home."""

    def __init__(self, root, sample, monkeypatch, capsys):
        self.root, self.sample, self.monkeypatch, self.capsys = root, sample, monkeypatch, capsys
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        self.shots = Path(shutil.copy(HERE / "v2/shots.json", root))

    def install(self, batch):
        self.use("p/a", batch)
        source = HERE / self.sample.removesuffix(" opened")
        shutil.copytree(source / "batch", self.batch)
        shutil.copytree(source / "review", self.home / ".forge/review")
        for file in self.root.rglob("*.json"):
            file.write_text(file.read_text().replace("/srv/forge/home/batch", str(self.batch)))
        if self.sample != "v1-review":
            self.run()

    def use(self, home, batch):
        self.home, self.batch = self.root / home, self.root / batch
        self.monkeypatch.setenv("FORGE_HOME", str(self.home))

    def move(self, old, new):
        (self.root / new).parent.mkdir(parents=True, exist_ok=True)
        (self.root / old).rename(self.root / new)

    def forge(self, *words, expect=0):
        self.monkeypatch.setattr(sys, "argv", ["forge", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            main()
        out, err = self.capsys.readouterr()
        assert exit.value.code == expect, err
        return json.loads(out) if "--json" in words else out + err

    def run(self, renderer="--renderer-cmd=false", expect=1):
        """By default any render fails, so a shot that starts over shows."""
        words = self.shots, "--out", self.batch, renderer, "--max-iterations=1", "--json"
        results = self.forge("assets", "run", *words, expect=expect)
        return {result["shot_id"]: result for result in results}

    def entry(self, shot):
        (entry,) = (e for e in ReviewQueue().entries(decided_too=True) if e.data["name"] == shot)
        return entry

    def winners(self):
        """Shot -> the attempt whose picture is in final/."""
        return {
            final.stem: int(picture.stem[-1])
            for final in self.batch.glob("final/*")
            for picture in self.batch.glob(f"shots/{final.stem}/round-1/*.png")
            if picture.read_bytes() == final.read_bytes()
        }

    def files(self, folder):
        return {it: it.read_bytes() for it in (self.root / folder).rglob("*") if it.is_file()}


@pytest.fixture(params=["v1-review", "v1-review opened", "v2"])
def site(request, tmp_path, monkeypatch, capsys):
    return Site(tmp_path, request.param, monkeypatch, capsys)


@pytest.fixture(params=MOVES)
def moved(request, site):
    batch, move, *after = MOVES[request.param]
    site.install(batch)
    if move:
        site.move(*move)
    site.use(*after)
    return site


def decisions(results):
    return {shot: result["decision"] for shot, result in results.items()}


def test_the_second_version_opens_as_it_was_stored(tmp_path):
    shutil.copytree(HERE / "v2", tmp_path, dirs_exist_ok=True)
    shutil.copytree(tmp_path / "review", tmp_path / ".forge/review")
    (entry,) = ReviewQueue().entries()
    assert entry.data["out"] == str(tmp_path / "batch")
    assert views.picture(entry.id, 0).startswith(b"\xff\xd8")


def test_an_entry_shows_its_pictures_and_can_be_accepted(moved):
    picture = str(moved.batch / "shots/open/round-1/attempt-1.png")
    assert f"Picture: {picture}" in moved.forge("review", "show", "open")
    shown = moved.forge("review", "show", "open", "--json")
    assert (shown["out"], shown["attempts"][1]["image"]) == (str(moved.batch), picture)
    assert views.picture(shown["id"], 1).startswith(b"\xff\xd8")
    moved.forge("review", "accept", "open")
    assert moved.winners() == {"open": 0, "kept": 1}
    assert decisions(moved.run(expect=0)) == {"open": "accepted", "kept": "accepted"}
    assert moved.winners() == {"open": 0, "kept": 1}


def test_a_run_keeps_the_accepted_picture_and_the_ids(moved):
    ids = {shot: moved.entry(shot).id for shot in ("open", "kept")}
    results = moved.run()
    assert decisions(results) == {"open": None, "kept": "accepted"}
    assert {shot: result["review_id"] for shot, result in results.items()} == ids
    assert results["kept"]["final"] == str(moved.batch / "final/kept.png")
    assert json.loads((moved.batch / "results.json").read_text()) == list(results.values())
    assert all(str(moved.root) not in it.read_text() for it in moved.batch.glob("shots/*/*.json"))
    moved.forge("review", "accept", "open", "--attempt", "1")
    assert moved.winners() == {"open": 1, "kept": 1}


def test_a_dismissal_stands(moved):
    moved.forge("review", "dismiss", "open")
    assert decisions(moved.run()) == {"open": "dismissed", "kept": "accepted"}


def test_a_retry_starts_one_new_round(moved):
    out = shlex.quote(str(moved.batch))
    assert f"--out {out} " in moved.forge("review", "retry", "open", "--prompt", "A pier")
    for _ in range(2):
        final = moved.run("--example-renderer", expect=0)["open"]["attempts"][-1]["image"]
        assert Path(final).parent == moved.batch / "shots/open/round-2"


def test_a_batch_that_moved_far_is_found_again_by_its_next_run(site):
    site.install("p/a/out")
    site.move("p/a/out", "far/away/out")
    site.use("p/a", "far/away/out")
    assert "its present --out" in site.forge("review", "accept", "open", expect=2)
    assert not (site.home / "out").exists()
    site.forge("review", "dismiss", "open")
    assert decisions(site.run()) == {"open": "dismissed", "kept": "accepted"}
    assert site.entry("open").data["out"] == str(site.batch)


@pytest.mark.parametrize(
    ("batch", "original", "home_copy", "batch_copy"),
    [("p/a/out", "p/a", "q", "q/out"), ("p/out", "p", "q/a", "q/out")],
)
def test_a_copy_of_a_home_uses_its_own_batch(site, batch, original, home_copy, batch_copy):
    site.install(batch)
    shutil.copytree(site.root / original, site.root / "q")
    before = site.files(original)
    site.use(home_copy, batch_copy)
    assert views.picture(site.entry("open").id, 0)
    site.forge("review", "accept", "open")
    site.run(expect=0)
    assert (site.winners(), site.files(original)) == ({"open": 0, "kept": 1}, before)


@pytest.mark.parametrize("batch", ["p/a/out", "p/out"])
def test_a_copy_with_no_batch_of_its_own_leaves_the_originals_alone(site, batch):
    site.install(batch)
    if batch == "p/out":
        site.run()  # Version 1 does not say whose an outside batch is.
    shutil.copytree(site.home / ".forge", site.root / "p/b/.forge")
    before = site.files(batch)
    site.use("p/b", batch)
    assert "is a copy of" in site.forge("review", "accept", "open", expect=2)
    with pytest.raises(NotFound):
        views.picture(site.entry("open").id, 0)
    site.move(batch, f"{batch}-renamed")
    assert "is a copy of" in site.forge("review", "accept", "open", expect=2)
    site.move(f"{batch}-renamed", batch)
    assert site.files(batch) == before


def test_a_copy_of_a_batch_gets_entries_of_its_own(site):
    site.install("p/a/out")
    shutil.copytree(site.batch, site.home / "copy")
    original, before = site.entry("open"), site.files("p/a/out")
    site.use("p/a", "p/a/copy")
    results = site.run()
    site.forge("review", "accept", results["open"]["review_id"])
    assert (site.winners(), site.files("p/a/out")) == ({"open": 0, "kept": 1}, before)
    assert ReviewQueue().entries() == [original]


def test_an_accepted_picture_outlasts_the_home_that_accepted_it(site):
    site.install("p/out")
    site.use("other", "p/out")
    assert decisions(site.run())["kept"] == "accepted"
    shutil.rmtree(site.batch / "final")
    site.run()
    assert site.winners() == {"kept": 1}


def test_a_deleted_batch_that_runs_again_leaves_one_open_entry_a_shot(site):
    site.install("p/a/out")
    shutil.rmtree(site.batch)
    site.run("--example-renderer")
    assert sorted(entry.data["name"] for entry in ReviewQueue().entries()) == ["kept", "open"]


@pytest.mark.parametrize("site", ["v2"], indirect=True)
@pytest.mark.parametrize("absolute", [False, True])
def test_a_shot_with_an_image_of_its_own_is_the_same_shot_after_a_move(site, absolute):
    site.use("a", "a/out")
    site.home.mkdir()
    image = shutil.copy(HERE / "v2/batch/final/kept.png", site.home)
    site.shots = site.home / "shots.json"
    shot = {
        "shot_id": "given",
        "prompt": "$$ ${folder}",
        "image": image if absolute else "kept.png",
    }
    site.shots.write_text(json.dumps([shot]))
    site.run("--audit-only")
    site.forge("review", "accept", "given")
    site.move("a", "b")
    site.use("b", "b/out")
    site.shots = site.home / "shots.json"
    assert site.run("--audit-only", expect=0)["given"]["attempts"][0]["prompt"] == shot["prompt"]
    assert site.winners() == {"given": 0}


@pytest.mark.parametrize("site", ["v2"], indirect=True)
def test_the_demo_moves(site):
    site.forge("assets", "demo", "--out", site.root / "demo")
    site.move("demo", "moved")
    site.forge("assets", "demo", "--out", site.root / "moved")
    site.forge("review", "accept", "eclipse")
    assert (site.root / "moved/final/eclipse.png").exists()
    assert not (site.root / "demo").exists()

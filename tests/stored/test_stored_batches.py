"""A batch in each stored version keeps its pictures, its history and what people put in it.

In `v5-assets`, `noon` was edited once. Only the paths in results.json and its digest were changed.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.assets.conftest import forge  # noqa: F401
from tests.model.isolation import own_home  # noqa: F401

HERE = Path(__file__).parent
RUN = ("assets", "run", "shots.json", "--out=batch", "--max-iterations=1", "--json")
NO_RENDER = "--renderer-cmd=false"


@pytest.fixture
def run(request, forge, tmp_path):  # noqa: F811
    shutil.copytree(HERE / request.param / "batch", "batch")
    if (HERE / request.param / "review").exists():
        shutil.copytree(HERE / request.param / "review", ".forge/review")
    rows = json.loads((HERE / request.param / "shots.json").read_text())

    def run(*more, only=None, **changes):
        edited = [it | changes for it in rows[:only]]
        if "seed" in changes:  # From one seed, the example draws these prompts alike.
            edited = [it | {"seed": it["seed"] + n} for n, it in enumerate(edited)]
        Path("shots.json").write_text(json.dumps(edited))
        return {it["shot_id"]: it for it in forge(*RUN, *more).json}

    return run


def pictures():
    return {it: it.read_bytes() for it in Path("batch").rglob("*.png")}


@pytest.mark.parametrize("run", ["v1", "v2", "v5-assets"], indirect=True)
def test_a_new_status_in_the_first_run_of_one_shot_renders_and_drops_nothing(run):
    before, listed = pictures(), json.loads(Path("batch/results.json").read_text())
    (result,) = run(NO_RENDER, only=1, status="approved").values()
    assert result["columns"] == {"status": "approved"} and pictures() == before
    after = json.loads(Path("batch/results.json").read_text())
    assert [(it["shot_id"], it["status"], len(it["attempts"])) for it in after] == [
        (it["shot_id"], it["status"], len(it["attempts"])) for it in listed
    ]


@pytest.mark.parametrize("run", ["v1", "v5-assets"], indirect=True)
@pytest.mark.parametrize("edit", [{"prompt": "A quay"}, {"seed": 7}])
def test_an_edit_replaces_forges_winner_and_leaves_a_retouched_one(run, edit):
    for name in ("final/noon.png", "final/noon.jpg", "results.json"):
        Path("batch", name).write_text("mine")
    results = run("--example-renderer", **edit)
    names = [Path(it["final"]).name for it in results.values()]
    assert names == ["noon+forge.png", f"{list(results)[1]}.png"]
    assert results["noon"]["earlier"][-1]["attempts"][0]["prompt"] == "A harbour at noon"
    for name in ("final/noon.png", "final/noon.jpg", "results.json"):
        assert Path("batch", name).read_text() == "mine"


@pytest.mark.parametrize("run", ["v2"], indirect=True)
def test_an_accepted_picture_that_was_retouched_stays_the_winner(run):
    Path("batch/final/kept.png").write_text("mine")
    Path("batch/final/open.jpg").write_text("mine")
    stored = Path("batch/results.json").read_bytes()
    results = run(NO_RENDER)
    assert Path(results["kept"]["final"]).read_text() == "mine" and not results["kept"]["flags"]
    assert results["open"]["decision"] is None and Path("batch/final/open.jpg").exists()
    assert Path("batch/results+earlier.json").read_bytes() == stored

"""The ladder through real models, from the command line. Only the renderer is the example."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from forge.assets.renderers.sketch import draw
from forge.model import try_models
from tests.assets.studio import LORE, MARA, TOBIN, colour_of, portrait, saved

pytestmark = [pytest.mark.models, pytest.mark.timeout(1800)]


@pytest.fixture(autouse=True)
def configured(own_home, models_url, monkeypatch):
    monkeypatch.chdir(own_home)
    monkeypatch.setenv("FORGE_MODEL_URL", models_url)
    monkeypatch.setenv("FORGE_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
    monkeypatch.setenv("FORGE_VISION_MODEL", "HuggingFaceTB/SmolVLM-256M-Instruct")
    monkeypatch.setenv("FORGE_MODEL_TIMEOUT", "600")


def run(shot_id, prompt, **more):
    """The exit code and the result of a batch of one shot."""
    shots = [{"shot_id": shot_id, "prompt": prompt, **more}]
    Path("shots.json").write_text(json.dumps(shots))
    words = ["run", "shots.json", "--lore", LORE, "--out", shot_id, "--example-renderer", "--json"]
    ran = subprocess.run([sys.executable, "-m", "forge", "assets", *words], stdout=subprocess.PIPE)
    (result,) = json.loads(ran.stdout)
    for attempt in result["attempts"]:
        print(attempt["tier"], attempt["prompt"], attempt["audit"], sep=" | ")
    return ran.returncode, result


def test_both_models_answer_the_doctor():
    language, vision = try_models()
    assert language.ok, language.detail
    assert vision.ok, vision.detail
    assert "red" in vision.detail.partition("answered")[2].lower()


def test_a_wrong_picture_of_a_right_prompt_is_seen_and_mended():
    code, result = run(
        "eyes", MARA, image=saved("blue.png", portrait(MARA.replace("green", "blue")))
    )
    first, second = result["attempts"]
    assert first["audit"]["error_category"] == "Semantic"
    assert "blue" in first["audit"]["mismatch_report"].lower()
    assert second["audit"]["is_consistent"]
    assert (code, result["status"], result["prompt_only"]) == (0, "remediated", False)
    assert colour_of("eyes", Image.open(result["final"])) == "green"


def test_a_shot_that_can_never_pass_goes_to_a_person():
    code, result = run("eclipse", f"{MARA}, under an eclipse")
    assert (code, result["status"], result["final"]) == (1, "needs_human_review", None)
    assert result["model_calls"] == 1
    assert not any(setback["outage"] for setback in result["setbacks"])
    assert [attempt["tier"] for attempt in result["attempts"]] in ([0, 1, 3], [0, 1, 2, 3])


def test_a_fault_of_chance_costs_a_new_seed_and_no_model_call():
    image = saved("flicker.png", *draw(f"{TOBIN}, storm", 1))
    _, result = run("deck", f"{TOBIN}, on deck", image=image)
    assert (result["status"], result["model_calls"], result["learned"]) == ("remediated", 0, [])

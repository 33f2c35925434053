"""What Forge fills in a workflow, and a server that restarts, forgets or refuses."""

import json
from itertools import count
from pathlib import Path

import pytest

from forge.assets import ComfyUIRenderer, Shot, run_batch
from forge.assets.renderers.workflow import load_workflow
from forge.errors import BadInput
from forge.remediation import ReviewQueue
from tests.assets.stand_ins import ComfyUI
from tests.assets.studio import MARA, RUN, SAMPLES, TOBIN
from tests.model.server import Response

WORKFLOW = SAMPLES / "workflow.json"


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


def text(words):
    return node("CLIPTextEncode", text=words)


def sampler(positive="6", negative="7", **more):
    return node(
        "KSampler", **{"seed": 1, "positive": [positive, 0], "negative": [negative, 0]} | more
    )


# name -> changes to the sample, and where the prompt, the negative and the seed then go
GRAPHS = {
    "guidance": (
        {
            "3": node("SamplerCustomAdvanced", noise=["4", 0], guider=["5", 0]),
            "4": node("RandomNoise", noise_seed=1),
            "5": node("BasicGuider", conditioning=["8", 0]),
            "8": node("FluxGuidance", guidance=3.5, conditioning=["6", 0]),
        },
        ("6.text", "", "4.noise_seed"),
    ),
    "zeroed negative": (
        {"7": node("ConditioningZeroOut", conditioning=["6", 0])},
        ("6.text", "", "3.seed"),
    ),
    "one text for both": ({"3": sampler(negative="6")}, ("6.text", "", "3.seed")),
    "ControlNet": (
        {
            "3": sampler("8", "8"),
            "8": node("ControlNetApplyAdvanced", positive=["6", 0], negative=["7", 0], strength=1),
        },
        ("6.text", "7.text", "3.seed"),
    ),
    "primitives": (
        {
            "3": sampler(seed=["1", 0]),
            "1": node("PrimitiveInt", value=5),
            "6": text(["2", 0]),
            "2": node("PrimitiveStringMultiline", value="a cat"),
        },
        ("2.value", "7.text", "1.value"),
    ),
    "a seed that is worked out": (
        {"3": sampler(seed=["1", 0]), "1": node("MathExpression", expression="a+1", a=2)},
        ("6.text", "7.text", "3.seed"),
    ),
    "refiner": (
        {
            "3": sampler("10", "11", latent_image=["2", 0]),
            "2": sampler(),
            "6": node("CLIPTextEncodeSDXL", text_g="a cat", text_l="fur"),
            "10": text("a cat"),
            "11": text(""),
        },
        ("10.text 6.text_g 6.text_l", "11.text 7.text", "2.seed 3.seed"),
    ),
    "a sampler that feeds nothing": (
        {"20": sampler("21"), "21": text("left over")},
        ("6.text", "7.text", "3.seed"),
    ),
}


def workflow(tmp_path, changes):
    (tmp_path / "w.json").write_text(json.dumps(json.loads(WORKFLOW.read_text()) | changes))
    return tmp_path / "w.json"


@pytest.mark.parametrize("name", GRAPHS)
def test_links_are_followed_from_the_sampler(tmp_path, name):
    changes, places = GRAPHS[name]
    loaded = load_workflow(workflow(tmp_path, changes), [], None)
    graph = loaded.filled({"prompt": "PROMPT", "seed": 4242}, "NEVER")
    inputs = {f"{id}.{key}": str(it) for id in graph for key, it in graph[id]["inputs"].items()}
    found = (
        sorted(key for key in inputs if mark in inputs[key]) for mark in ("PROMPT", "NEVER", "4242")
    )
    assert tuple(map(" ".join, found)) == places


def test_two_texts_that_are_mixed_are_not_guessed_between(tmp_path):
    mixed = node("ConditioningCombine", conditioning_1=["6", 0], conditioning_2=["1", 0])
    with pytest.raises(BadInput, match=r"--bind prompt=6\.text or --bind prompt=1\.text"):
        load_workflow(
            workflow(tmp_path, {"3": sampler("2"), "2": mixed, "1": text("oil")}), [], None
        )


def test_the_lores_never_joins_the_negative_unless_someone_else_has_it(serve, new_loop):
    loop = new_loop(ComfyUIRenderer(serve(comfy := ComfyUI()).origin, WORKFLOW))
    run_batch(
        loop, [Shot("a", MARA), Shot("b", TOBIN), Shot("c", "Mara and a man in a hat")], jobs=1
    )
    negatives = [it["7"]["inputs"]["text"] for it in comfy.graphs]
    assert negatives == ["watermark, hats", "watermark", "watermark"]


def test_a_seed_that_cannot_run_is_said_to_have_no_effect(serve, new_loop, tmp_path):
    comfy = ComfyUI()

    def script(request):
        if request.path == "/prompt":
            request.body["prompt"]["3"]["inputs"]["seed"] = 0
        return comfy(request)

    seedless = workflow(tmp_path, {"3": node("Sampler", positive=["6", 0])})
    result = new_loop(ComfyUIRenderer(serve(script).origin, seedless)).remediate(Shot("a", MARA))
    assert any("takes no seed" in it for it in result.attempts[0].notes)


def test_a_restart_is_waited_out_and_the_job_is_sent_again(serve, new_loop):
    comfy, polls = ComfyUI(), count()

    def script(request):
        if request.path == "/history/0":
            comfy.running.discard("0")
            return Response("", 502) if next(polls) < 2 else Response({})
        return comfy(request)

    result = new_loop(ComfyUIRenderer(serve(script).origin, WORKFLOW)).remediate(Shot("a", MARA))
    assert (result.status, len(comfy.graphs)) == ("passed", 2)


def test_a_cached_picture_that_is_gone_is_saved_again(serve, new_loop):
    comfy = ComfyUI()

    def script(request):
        cached = request.path.startswith("/view") and comfy.graphs[-1] == comfy.graphs[0]
        return Response("", 404) if cached else comfy(request)

    result = new_loop(ComfyUIRenderer(serve(script).origin, WORKFLOW)).remediate(Shot("a", MARA))
    assert result.status == "passed" and comfy.graphs[1]["3"] == comfy.graphs[0]["3"]


@pytest.mark.parametrize(
    ("binds", "code", "entries"), [([], 2, 0), (["--bind=steps=3.steps"], 1, 2)]
)
def test_a_refused_workflow_is_one_error_and_a_refused_cell_is_its_shots(
    forge, serve, binds, code, entries
):
    errors = {
        "3": {"errors": [{"message": "Value not in list", "details": "steps: 'x' not in []"}]}
    }
    refusal = Response({"error": {"type": "failed_validation"}, "node_errors": errors}, 400)
    server = serve(lambda request: refusal if request.path == "/prompt" else Response({}))
    rows = [{"shot_id": it, "prompt": MARA, "steps": 3} for it in "ab"]
    Path("shots.json").write_text(json.dumps(rows))
    ran = forge(*RUN, "--comfyui", server.origin, "--workflow", WORKFLOW, *binds)
    assert (ran.code, len(ReviewQueue().entries())) == (code, entries)
    assert ran.err.count("Value not in list") == 1

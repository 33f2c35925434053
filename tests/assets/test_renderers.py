import json
import sys

import pytest
from PIL import Image

from forge.assets import (
    ComfyUIRenderer,
    CommandRenderer,
    ExampleRenderer,
    ImagesRenderer,
    RenderFailed,
    RenderJob,
    Shot,
    run_batch,
)
from forge.assets.pictures import encoded
from forge.assets.renderers import sketch
from forge.errors import BadInput, CannotJudge
from tests.assets.stand_ins import PROGRAM, ComfyUI, images_endpoint
from tests.assets.studio import MARA, SAMPLES, colour_of, portrait
from tests.model.server import Response

WORKFLOW = SAMPLES / "workflow.json"
RENDERERS = {
    "comfyui": lambda serve: ComfyUIRenderer(serve(ComfyUI()).origin, WORKFLOW),
    "command": lambda serve: CommandRenderer([sys.executable, "-c", PROGRAM, sketch.__file__]),
    "images": lambda serve: ImagesRenderer(serve(images_endpoint).url, "painter"),
    "example": lambda serve: ExampleRenderer(),
}
every = pytest.mark.parametrize("kind", RENDERERS)
fallible = pytest.mark.parametrize("kind", ["comfyui", "command", "images"])


@pytest.fixture
def job(tmp_path):
    def job(prompt=MARA, seed=1, name="out", **more):
        return RenderJob(name, prompt, seed, tmp_path / "new folder" / f"{name}.png", **more)

    return job


@every
def test_each_job_gets_the_picture_of_its_own_prompt(kind, serve, job):
    jobs = [job(f'{eyes} eyes, "$(true)" \\ é\n', name=eyes) for eyes in ("blue", "green")]
    pictures = RENDERERS[kind](serve).dispatch_shots(jobs)
    assert pictures == [job.output for job in jobs]
    assert [colour_of("eyes", Image.open(path)) for path in pictures] == ["blue", "green"]


@every
def test_a_batch_is_mended_through_it(kind, serve, new_loop):
    shots = [Shot("cellar", f"{MARA}, in a cellar"), Shot("eyes", "Mara with blue eyes")]
    results = run_batch(new_loop(RENDERERS[kind](serve)), shots)
    assert [result.status for result in results] == ["remediated"] * 2


@pytest.mark.parametrize("kind", ["comfyui", "command", "example"])
def test_the_seed_reaches_it(kind, serve, job):
    (path,) = RENDERERS[kind](serve).dispatch_shots([job(seed=5)])
    assert Image.open(path).tobytes() == sketch.draw(MARA, 5)[0].tobytes() != portrait().tobytes()


@fallible
def test_a_failed_render_says_why(kind, serve, job):
    with pytest.raises(RenderFailed, match="out of memory"):
        RENDERERS[kind](serve).dispatch_shots([job("refuse")])


@fallible
def test_a_render_that_hangs_is_given_up(kind, serve, job):
    with pytest.raises(CannotJudge, match=r"timed out|no answer"):
        RENDERERS[kind](serve).dispatch_shots([job("hang", timeout_seconds=0.2)])


def test_comfyui_gets_columns_in_the_type_of_their_inputs(serve, job):
    server = serve(comfy := ComfyUI())
    binds = ["prompt=6.text", "Steps=3.steps", "negative=7.text"]
    renderer = ComfyUIRenderer(server.origin, WORKFLOW, binds, "9")
    renderer.dispatch_shots([job(columns={"steps": "30"})])
    assert comfy.graphs[0]["3"]["inputs"]["steps"] == 30
    assert comfy.graphs[0]["7"]["inputs"]["text"] == "watermark"
    with pytest.raises(BadInput, match="no shot has a column negative"):
        renderer.check([Shot("a", MARA, columns={"steps": "30"})])
    with pytest.raises(BadInput, match=r"Shot a: steps .* not 'many'"):
        renderer.check([Shot("a", MARA, columns={"steps": "many", "negative": "x"})])


def test_comfyui_is_told_to_stop_only_the_job_that_timed_out(serve, job):
    server = serve(ComfyUI())
    with pytest.raises(RenderFailed):
        ComfyUIRenderer(server.origin, WORKFLOW).render(job("hang", timeout_seconds=0.1))
    assert [r.body for r in server.requests if r.path == "/interrupt"] == [{"prompt_id": "0"}]


NODE_ERRORS = {"4": {"errors": [{"message": "Value not in list", "details": "ckpt_name"}]}}


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Response({"error": {}, "node_errors": NODE_ERRORS}, 400), "node 4: Value not in list"),
        (Response({"prompt_id": "0", "node_errors": NODE_ERRORS}), "node 4: Value not in list"),
        (Response({"prompt_id": "0"}), "lost the job"),
        (Response("<html>"), "does not answer like ComfyUI"),
        (Response("", 502), "HTTP 502"),
    ],
)
def test_what_goes_wrong_in_comfyui_is_named(serve, job, answer, words):
    server = serve(lambda request: answer if request.path == "/prompt" else Response({}))
    with pytest.raises(CannotJudge, match=words):
        ComfyUIRenderer(server.origin, WORKFLOW).render(job())


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"nodes": [], "links": []}, {}, r"Export \(API\)"),
        ({}, {"binds": ["prompt=60.text"]}, "no node 60. It has 3"),
        ({}, {"binds": ["prompt=6.txt"]}, "no input txt. It has text"),
        ({}, {"binds": ["6.text"]}, "COLUMN=NODE.INPUT"),
        ({}, {"output_node": "1"}, "no node 1"),
        ({"10": {"class_type": "SaveImage", "inputs": {}}}, {}, "Choose one with --output-node"),
    ],
)
def test_a_workflow_is_checked_before_it_is_sent(serve, tmp_path, change, options, words):
    (tmp_path / "w.json").write_text(json.dumps(json.loads(WORKFLOW.read_text()) | change))
    with pytest.raises(BadInput, match=words):
        ComfyUIRenderer(serve(ComfyUI()).origin, tmp_path / "w.json", **options)


def test_an_endpoint_gets_only_its_own_key_and_may_answer_with_a_link(serve, job, monkeypatch):
    monkeypatch.setenv("FORGE_MODEL_KEY", "key-of-the-chat-server")
    files = serve(lambda request: Response(encoded(portrait())))
    server = serve(lambda request: Response({"data": [{"url": f"{files.origin}/1.png"}]}))
    ImagesRenderer(server.url, "painter").render(job())
    monkeypatch.setenv("FORGE_IMAGES_KEY", "key-of-the-painter")
    ImagesRenderer(server.url, "painter", size="512x512").render(job())
    keys = [request.headers.get("authorization") for request in server.requests + files.requests]
    assert keys == ["Bearer none", "Bearer key-of-the-painter", None, None]
    assert server.requests[1].body == {"model": "painter", "prompt": MARA, "size": "512x512"}
    assert job().output.read_bytes() == encoded(portrait())


def test_a_command_is_split_as_a_shell_would_and_run_without_one(job, tmp_path):
    with pytest.raises(RenderFailed, match=r"wrote nothing.* a  b \$HOME > "):
        CommandRenderer(f"echo 'a  b' $HOME > {tmp_path}/caught").render(job())
    assert not (tmp_path / "caught").exists()
    for command, words in [("", "empty"), ("echo 'a", "split"), ("./absent", "not an executable")]:
        with pytest.raises(BadInput, match=words):
            CommandRenderer(command)

"""A character looks the same from shot to shot.

But for the last test, a stand-in for the image models tells people apart by their hair.
"""

import base64
import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from forge.assets import ComfyUIRenderer, ContinuityAuditor, RenderJob, Shot, run_batch
from forge.assets.audit import likeness
from forge.assets.pictures import encoded
from forge.assets.renderers.sketch import PAINTS, draw
from forge.errors import BadInput
from tests.assets.stand_ins import ComfyUI
from tests.assets.studio import (
    DRAWN,
    MARA,
    SAMPLES,
    Recording,
    adding,
    colour_of,
    portrait,
    saved,
    shots,
)
from tests.model.server import Response

STRANGER = MARA.replace("red", "purple")
PICTURED = "## Mara\n- Eyes: green\n- Never: hats\n- Reference: art/mara.png\n"


@pytest.fixture
def lore(tmp_path):
    def lore(text=PICTURED):
        (tmp_path / "art").mkdir(exist_ok=True)
        saved(tmp_path / "art/mara.png")
        saved(tmp_path / "art/later on.png", portrait(STRANGER))
        (tmp_path / "lore.md").write_text(text)
        return tmp_path / "lore.md"

    return lore


@pytest.fixture
def looked_at(monkeypatch):
    def embed(self, picture):
        seen.append(picture)
        return [float(it == colour_of("hair", picture)) for it in PAINTS]

    seen = []
    monkeypatch.setattr(likeness, "installed", lambda: True)
    monkeypatch.setattr(likeness.Likeness, "embed", embed)
    monkeypatch.setattr(likeness, "WINDOWS", likeness.WINDOWS[:1])
    return seen


def test_someone_unlike_their_reference_gets_one_new_seed_and_the_same_prompt(
    lore, looked_at, new_loop, configure
):
    server = configure(model=adding("more like her"))
    loop = new_loop(Recording(lambda job: replace(job, prompt=STRANGER)), lore=lore())
    result = loop.remediate(Shot("s", "Mara"))
    assert (result.status, loop.renderer.prompts) == ("needs_human_review", ["Mara"] * 2)
    assert "does not look like" in result.best.audit.mismatch_report and not server.requests
    assert new_loop(lore=lore()).remediate(Shot("t", MARA)).likeness == {"Mara": 1}


def test_an_accepted_shot_becomes_a_reference(forge, lore, looked_at):
    run = (*DRAWN, f"--lore={lore()}", "--json")
    shots(dyed=STRANGER)
    assert forge(*run).code == 1 and forge("review", "accept", "dyed").code == 0
    shots(dyed=STRANGER, again=f"{STRANGER}, in a forest")
    again = forge(*run).json[1]
    assert again["status"] == "passed"
    assert [Path(it).name for it in again["references"]["Mara"]] == ["mara.png", "dyed.png"]


def test_with_no_reference_the_odd_one_out_goes_to_a_person(forge, lore, looked_at):
    run = (*DRAWN, f"--lore={lore('## Mara' + chr(10) + '- Eyes: green')}", "--identity", "--json")
    shots(a=MARA, odd=STRANGER)
    assert forge(*run).code == 0
    shots(a=MARA, odd=STRANGER, b=f"{MARA}, in a forest", sea="The sea")
    for _ in range(2):
        ran, count = forge(*run), len(looked_at)
        assert [it["shot_id"] for it in ran.json if it["doubt"]] == ["odd"] and ran.code == 1
        assert sorted(it.stem for it in Path("out/final").iterdir()) == ["a", "b", "sea"]
    assert forge(*run) and len(looked_at) == count
    row = (
        Path("out/contact-sheet.html")
        .read_text()
        .split("from shot to shot")[1]
        .split("</section")[0]
    )
    assert ["odd one out" in it for it in row.split("<figure")[1:]] == [True, False, False]
    assert len(forge("review", "list", "--all", "--json").json) == 1
    assert forge("review", "accept", "odd").code == forge(*run).code == 0


def test_a_pass_that_is_far_less_alike_than_the_rest_is_marked(
    lore, looked_at, new_loop, monkeypatch
):
    def embed(self, picture):
        return [1, 0] if colour_of("hair", picture) == "red" else [0.7, 0.714]

    monkeypatch.setattr(likeness.Likeness, "embed", embed)
    loop = new_loop(lore=lore())
    results = run_batch(loop, [Shot("a", MARA), Shot("b", MARA), Shot("c", STRANGER)])
    assert [it.likeness["Mara"] for it in results if it.final] == [1, 1, 0.7]
    figures = (loop.out / "contact-sheet.html").read_text().split("<figure")[2:5]
    assert ["less alike" in it for it in figures] == [True, False, False]


def test_references_follow_the_story_and_an_altered_look_is_unchecked(lore, looked_at, new_loop):
    later = "- Reference (from episode 4): ![her](<art/later on.png>)\n"
    loop = new_loop(lore=lore(PICTURED + later), max_iterations=0)
    early, late, disguised = run_batch(
        loop,
        [
            Shot("early", STRANGER, columns={"episode": 1}),
            Shot("late", STRANGER, columns={"episode": 4}),
            Shot("disguised", STRANGER, overrides={"hair": "purple"}, columns={"episode": 1}),
        ],
    )
    assert (early.likeness, late.likeness, disguised.likeness) == ({"Mara": 0}, {"Mara": 1}, {})
    assert "Mara: likeness to the references" in disguised.unchecked_facts


@pytest.mark.parametrize(
    "asked", [{"prompt": f"Wide shot of {STRANGER}"}, {"prompt": STRANGER, "framing": "wide"}]
)
def test_nobody_need_be_recognisable_in_a_wide_shot(lore, looked_at, new_loop, asked):
    result = new_loop(lore=lore()).remediate({"shot_id": "s", **asked})
    assert result.settled and "Mara: likeness to the references" in result.unchecked_facts


def test_a_new_reference_checks_the_picture_again(lore, looked_at, new_loop, tmp_path):
    assert new_loop(lore=lore()).remediate(Shot("s", MARA)).settled
    saved(tmp_path / "art/mara.png", portrait(STRANGER))
    assert (
        not new_loop(lore=tmp_path / "lore.md", max_iterations=0).remediate(Shot("s", MARA)).settled
    )


def test_what_is_missing_is_named(lore, monkeypatch, new_loop, tmp_path):
    monkeypatch.setattr(likeness, "installed", lambda: False)
    result = new_loop(lore=lore()).remediate(Shot("s", MARA))
    assert likeness.NOT_INSTALLED in result.best.notes
    assert "Mara: likeness to the references" in result.unchecked_facts
    with pytest.raises(BadInput, match=r"\.\[identity\]"):
        ContinuityAuditor(lore(), identity=True)
    with pytest.raises(BadInput, match=r"no picture at .*marra.png, Mara's reference"):
        ContinuityAuditor(lore(PICTURED.replace("mara.", "marra.")))
    (tmp_path / "art/torn.png").write_text("x")
    with pytest.raises(BadInput, match=r"torn.png is corrupt"):
        ContinuityAuditor(lore(PICTURED.replace("mara.", "torn.")))
    assert ContinuityAuditor(lore(PICTURED + "- References: old French comics\n"))


def test_a_program_gets_references_negatives_and_columns(forge, lore, tmp_path):
    script = (
        "import json, shutil, sys; job = json.load(sys.stdin); "
        "print(json.dumps(job), file=open('jobs', 'a')); "
        "shutil.copy(job['references']['Mara'][0], job['output'])"
    )
    program = shlex.join([sys.executable, "-c", script])
    row = {"shot_id": "s", "prompt": "Mara", "negative": "rain", "lens": 35, "status": "wip"}
    for change in ({}, {"status": "done"}, {"lens": 50}, {"negative": "snow"}):
        Path("shots.json").write_text(json.dumps([row := row | change]))
        words = (*DRAWN[:-1], f"--lore={lore()}", "--no-identity", "--bind=lens")
        assert forge(*words, "--renderer-cmd", program).code == 0
    jobs = [json.loads(it) for it in Path("jobs").read_text().splitlines()]
    assert [(it["columns"]["lens"], it["negative"]) for it in jobs] == [
        (35, "rain, hats"),
        (50, "rain, hats"),
        (50, "snow, hats"),
    ]
    assert jobs[0]["references"] == {"Mara": [str(tmp_path / "art/mara.png")]}


def test_comfyui_is_sent_the_reference(serve, lore, tmp_path):
    def server(request):
        if request.path != "/upload/image":
            return comfy(request)
        assert encoded(portrait()) in request.body and b'name="image"' in request.body
        return Response({"name": "stored.png", "subfolder": "", "type": "input"})

    graph = json.loads((SAMPLES / "workflow.json").read_text())
    graph["20"] = {"class_type": "LoadImage", "inputs": {"image": "example.png"}}
    (tmp_path / "w.json").write_text(json.dumps(graph))
    comfy, references = ComfyUI(), {"Mara": [lore().parent / "art/mara.png"]}
    renderer = ComfyUIRenderer(serve(server).origin, tmp_path / "w.json", ["reference=20.image"])
    renderer.check([Shot("s", MARA)])
    renderer.render(RenderJob("s", MARA, 1, tmp_path / "s.png", references=references))
    assert comfy.graphs[0]["20"]["inputs"]["image"] == "stored.png"


def test_an_images_endpoint_is_sent_what_is_bound(forge, serve, lore):
    drawn = {"data": [{"b64_json": base64.b64encode(encoded(portrait())).decode()}]}
    server = serve(lambda request: Response(drawn))
    Path("shots.json").write_text('[{"shot_id": "s", "prompt": "Mara", "finish": "high"}]')
    run = (*DRAWN[:-1], f"--lore={lore()}", "--no-identity", "--fresh", "--images-model=painter")
    run += ("--images-url", server.url, "--bind=finish=quality", "--bind=negative=negative_prompt")
    assert forge(*run).code == forge(*run, "--bind=reference").code == 0
    plain, edit = server.requests
    assert (plain.body["quality"], plain.body["negative_prompt"]) == ("high", "hats")
    assert edit.path == "/v1/images/edits" and encoded(portrait()) in edit.body
    assert "no shot has a column lens" in forge(*run, "--bind=lens").err


@pytest.mark.extended
def test_the_real_models_know_her_in_another_place_and_not_where_she_is_absent(lore, tmp_path):
    auditor = ContinuityAuditor(lore())
    elsewhere = saved(tmp_path / "a.png", draw(f"{MARA}, in a forest", 9)[0])
    assert auditor.audit_asset(elsewhere, "Mara").is_consistent
    nobody = saved(tmp_path / "b.png", Image.effect_mandelbrot((512, 512), (-2, -1.5, 1, 1.5), 30))
    verdict = auditor.audit_asset(nobody, "Mara at night")
    assert "does not look like the references" in verdict.mismatch_report

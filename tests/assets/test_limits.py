"""Each input past its limit is refused by name, and odd ones below it are read."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from PIL import Image

from forge.assets import CommandRenderer, RenderFailed, RenderJob, Shot, load_lore
from forge.assets.renderers import command
from forge.assets.renderers.workflow import load_workflow
from tests.assets.studio import LORE, MARA, SAMPLES, saved, shots

DEEP = "[" * 2000 + "]" * 2000
NESTED = '{"a":' * 2000 + "1" + "}" * 2000
ROW = '{"shot_id": "a", "prompt": "A pier", "notes": %s}'
MARAS = "## Character: Mara\n- Eyes: green\n"
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
NODE = {"class_type": "Note", "inputs": {}}
# a file's name -> its text, or its size in MB
PAST = [
    ("list.json", DEEP),
    ("list.json", ROW % DEEP[1970:2030]),
    ("list.json", ROW % json.dumps("x" * 1_000_001)),
    ("list.json", json.dumps({"shot_id": "a", "prompt": "a red coat, " * 201})),
    ("list.json", json.dumps({"shot_id": "a", "prompt": "A pier", "image": "x" * 5000})),
    ("list.jsonl", f"{ROW % 1}\n{ROW % DEEP}\n"),
    ("list.jsonl", f"{ROW % 1}\n{ROW % ('9' * 5000)}\n"),
    ("list.csv", f'shot_id,prompt,overrides\na,A pier,"{NESTED.replace(chr(34), chr(34) * 2)}"\n'),
    ("list.csv", 65),
    ("lore.json", NESTED),
    ("lore.md", 3),
    ("lore.md", MARAS + "- Hair: red" + " " * 60_000 + "x"),
    ("lore.md", MARAS + "\n" + "she walks along the long grey road to the sea and\n" * 1100),
    ("lore.md", MARAS + "- Never: " + "hat, " * 1001),
    ("lore.facts.yaml", f"facts_version: 1\nentities: {DEEP}"),
    ("lore.facts.yaml", BOMB),
    ("lore.facts.yaml", 5),
    ("workflow.json", NESTED),
    ("workflow.json", json.dumps(dict.fromkeys(range(5001), NODE))),
    ("workflow.json", 33),
]


@pytest.mark.parametrize(("name", "content"), PAST, ids=[name for name, _ in PAST])
def test_a_file_past_its_limit_is_refused_by_name(forge, name, content):
    shots(pier=MARA)
    Path("lore.md").write_text(MARAS)
    with Path(name).open("w") as file:
        file.truncate(content << 20) if isinstance(content, int) else file.write(content)
    ran = forge(
        *("assets", "run", name if "list" in name else "shots.json", "--out=out"),
        f"--lore={name if name == 'lore.json' else 'lore.md'}",
        *(["--comfyui=127.0.0.1:9", "--workflow", name] if "flow" in name else ["--audit-only"]),
    )
    assert ran.code == 2 and name in ran.err and len(ran.err) < 400
    assert any(it in ran.err for it in ("limit", "too long")) and not Path("out").exists()


def test_a_long_chain_of_nodes_that_fork_and_join_is_traced(tmp_path):
    graph = {"0": {"class_type": "CLIPTextEncode", "inputs": {"text": "a placeholder"}}}
    for node in range(1, 2000):
        links = {f"conditioning_{side}": [str(node - 1), 0] for side in (1, 2)}
        graph[str(node)] = {"class_type": "ConditioningCombine", "inputs": links}
    graph["last"] = {"class_type": "KSampler", "inputs": {"positive": ["1999", 0]}}
    (path := tmp_path / "chain.json").write_text(json.dumps(graph))
    assert load_workflow(path, [], None).bindings == (("prompt", "0", "text"),)


@pytest.mark.parametrize("filler", ["\n", "<!-- "])
def test_lore_that_a_pattern_would_search_again_and_again_is_read(tmp_path, filler):
    (path := tmp_path / "lore.md").write_text(MARAS + "\n" + filler * 200_000)
    assert load_lore(path).named("Mara")


@pytest.mark.parametrize(
    "kind", ["folder", "many.gif", pytest.param("many.tif", marks=pytest.mark.extended)]
)
def test_too_many_frames_are_refused_before_any_is_copied(forge, new_loop, kind):
    frames = [Image.new("L", (1, 1), number % 2 * 255) for number in range(2001)]
    if kind == "folder":
        Path(kind).mkdir()
        for number in range(len(frames)):
            Path(kind, f"{number}.png").touch()
        result = new_loop().remediate(Shot("many", MARA, Path(kind)))
        assert "2000 frames" in result.attempts[0].error
        assert not list(Path("out").rglob("*.png"))
    else:
        saved(Path(kind), *frames)
    ran = forge("assets", "audit", kind)
    assert ran.code == 2 and f"{kind} is over 2000 frames" in ran.err


def test_a_renderer_that_prints_without_end_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "PRINTED_MB", 1)
    script = "import time; print('x' * 2**21, flush=True); time.sleep(60)"
    with pytest.raises(RenderFailed, match="printed more than 1 MB"):
        CommandRenderer([sys.executable, "-c", script]).render(
            RenderJob("a", "", 1, tmp_path / "a")
        )


def test_a_vision_model_that_talks_without_end_passes_nothing(forge, configure):
    configure(vision=lambda request: "green eyes, " * 2000)
    ran = forge("assets", "audit", saved(Path("a.png")), "--lore", LORE)
    assert ran.code == 3 and "20,000 characters" in ran.err


def test_a_reply_of_comfyui_that_is_nested_too_deep_is_refused(forge):
    class Deep(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(NESTED.encode())

    shots(pier=MARA)
    with HTTPServer(("127.0.0.1", 0), Deep) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        options = (
            f"--comfyui=127.0.0.1:{server.server_port}",
            "--workflow",
            SAMPLES / "workflow.json",
        )
        ran = forge("assets", "run", "shots.json", "--out=out", *options)
    assert ran.code == 2 and "/queue is nested more than 100 deep" in ran.err

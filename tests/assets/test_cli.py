"""`forge assets`, `forge review` and `forge skills`, from the words typed to the exit code."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from forge.dashboard import views
from forge.processes.family import alive
from forge.remediation import Entry, ReviewQueue
from tests.assets.stand_ins import ComfyUI
from tests.assets.studio import DRAWN, LORE, MARA, RUN, SAMPLES, adding, portrait, saved, shots
from tests.model.server import Response


def test_an_audit_exits_by_its_verdict(forge, configure):
    saved("good.png")
    saved("dark.png", portrait("a cellar"))
    good = forge("assets", "audit", "good.png", "--json")
    assert (good.code, good.json["error_category"]) == (0, None)
    assert "Semantic and Anatomical" in good.err
    dark = forge("assets", "audit", "dark.png", "--json")
    assert (dark.code, dark.json["error_category"], len(dark.json)) == (1, "Photometric", 5)
    wrong = forge("assets", "audit", "good.png", "--lore", LORE, "--prompt", "Mara, blue eyes")
    assert (wrong.code, wrong.out.splitlines()[-1]) == (1, "Known fix: Mara, green eyes")
    assert forge("assets", "audit", "absent.png", "--json")[:2] == (2, "")
    configure(vision=lambda request: Response("", 503))
    assert forge("assets", "audit", "good.png", "--json")[:2] == (3, "")


def test_a_run_prints_its_results_and_logs_to_a_ledger_where_there_is_one(forge, serve):
    shots(good=MARA, eyes="Mara with blue eyes")
    comfyui = ("--comfyui", serve(ComfyUI()).origin, "--workflow", SAMPLES / "workflow.json")
    ran = forge(*RUN, *comfyui, "--bind", "prompt=6.text", "--output-node", "9", "--json")
    assert (ran.code, [shot["status"] for shot in ran.json]) == (0, ["passed", "remediated"])
    assert ran.json[0]["unchecked"] == ["Semantic", "Anatomical"]
    attempts = [(a["tier"], a["prompt"], len(a["audit"])) for a in ran.json[1]["attempts"]]
    assert attempts == [(0, "Mara with blue eyes", 5), (1, "Mara with green eyes", 5)]
    assert "[2/2]" in ran.err
    assert sorted(path.name for path in Path("out/final").iterdir()) == ["eyes.png", "good.png"]
    assert not Path("LESSONS.md").exists()
    Path("LESSONS.md").write_text("# Lessons\n")
    assert "Logged asset-semantic-mara-eyes" in forge(*RUN, *comfyui).err


def test_audit_only_regenerates_nothing(forge):
    saved("dark.png", portrait("a cellar"))
    Path("shots.json").write_text('[{"shot_id": 1, "prompt": "Mara", "image": "dark.png"}]')
    ran = forge(*DRAWN, "--audit-only", "--json")
    assert (ran.code, len(ran.json[0]["attempts"])) == (1, 1)


def test_an_outage_exits_3_and_no_key_is_kept(forge, configure, monkeypatch, tmp_path):
    key = "a-very-secret-key"
    monkeypatch.setenv("FORGE_MODEL_KEY", key)
    monkeypatch.setenv("FORGE_VISION_MODEL_KEY", key)
    echo = lambda request: Response({"error": request.headers["authorization"]}, 500)  # noqa: E731
    configure(vision=echo, model=echo)
    shots(storm=f"{MARA}, in a storm")
    ran = forge(*DRAWN, "--json")
    assert (ran.code, ran.json[0]["status"]) == (3, "needs_human_review")
    assert ran.out.count("Bearer [key]") == 2
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert key.encode() not in kept + (ran.out + ran.err).encode()


@pytest.mark.parametrize(
    ("words", "toml", "message"),
    [
        (RUN, "", "there is no renderer"),
        ((*DRAWN, "--renderer-cmd", "true"), "", "Choose one renderer"),
        ((*RUN, "--workflow", "w.json"), "", "needs both --comfyui"),
        ((*DRAWN, "--max-iterations", "-1"), "", "--max-iterations"),
        ((*DRAWN, "--out", "shots.json"), "", "is a file"),
        (DRAWN, "[assets]\nmax_iteration = 2", "nearest is max_iterations"),
        (DRAWN, '[model]\nname = "kimi"', "has no server"),
    ],
)
def test_bad_usage_exits_2_before_any_render(forge, words, toml, message):
    shots(good=MARA)
    Path("forge.toml").write_text(toml)
    ran = forge(*words)
    assert (ran.code, ran.out, Path("out").exists()) == (2, "", False)
    assert message in ran.err


def test_a_stopped_run_ends_its_renderer(forge):
    shots(good=MARA)
    os.mkfifo("started")
    command = shlex.join(["sh", "-c", "echo $$ > started; exec sleep 60"])
    words = [sys.executable, "-m", "forge", *RUN, "--renderer-cmd", command]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as run:
        renderer = psutil.Process(int(Path("started").read_text()))
        run.terminate()
        assert "Stopped" in run.communicate(timeout=30)[1]
    assert (run.returncode, alive(renderer), ReviewQueue().entries()) == (130, False, [])


def test_the_demo_needs_nothing_and_teaches_the_home_nothing(forge):
    ran = forge("assets", "demo", "--json")
    assert ran.code == 0
    assert {shot["status"] for shot in ran.json} == {"passed", "remediated", "needs_human_review"}
    assert "example" in ran.err
    assert "An example" in Path("forge-demo/contact-sheet.html").read_text()
    assert not Path("skills").exists() and "Shot eclipse" in views.review({})
    Path("forge-demo/lore.md").write_text("my own")
    assert forge("assets", "demo").code == 2


def test_a_demo_with_a_queue_of_its_own_keeps_it(forge):
    Path("forge-demo/.forge/review").mkdir(parents=True)
    assert "FORGE_HOME=" in forge("assets", "demo").out and not ReviewQueue().entries()
    assert len(ReviewQueue("forge-demo/.forge/review").entries()) == 1


def test_a_person_accepts_retries_and_dismisses_shots(forge):
    shots(**dict.fromkeys(("keep", "redo", "drop"), f"{MARA}, under an eclipse"))
    run = (*DRAWN, "--max-iterations", "1", "--json")
    assert forge(*run).code == 1
    assert len(forge("review", "list", "--json").json) == 3
    assert "Attempt 1 (tier 1, known fix)" in forge("review", "show", "keep").out
    assert forge("review", "accept", "keep", "--attempt", "7").code == 2
    assert forge("review", "accept", "keep", "--attempt", "1").code == 0
    chosen = Path("out/shots/keep/round-1/attempt-1.png").read_bytes()
    assert Path("out/final/keep.png").read_bytes() == chosen
    assert forge("review", "retry", "redo", "--prompt", MARA).code == 0
    assert forge("review", "dismiss", "drop").code == 0
    assert "already decided" in forge("review", "accept", "drop").err

    for _ in range(2):
        assert [(shot["status"], shot["decision"]) for shot in forge(*run).json] == [
            ("needs_human_review", "accepted"),
            ("passed", None),
            ("needs_human_review", "dismissed"),
        ]
    assert sorted(path.stem for path in Path("out/final").iterdir()) == ["keep", "redo"]
    assert forge("review", "list").out == "Nothing waits for review.\n"


@pytest.mark.parametrize(
    ("verb", "decision"), [("accept", "accepted"), ("retry", "retry"), ("dismiss", "dismissed")]
)
def test_an_entry_of_any_other_kind_just_gets_its_decision(forge, verb, decision):
    entry = Entry(id="shop-1", kind="approval", title="Slow", report="a\x1b[2Jb", data={"run": 7})
    ReviewQueue().add(entry)
    assert forge("review", "list").out.splitlines()[1].split()[:3] == ["shop-1", "approval", "open"]
    assert "a\ufffd[2Jb" in forge("review", "show", "shop").out
    assert "is for shots" in forge("review", "retry", "shop-1", "--prompt", "x").err
    ran = forge("review", verb, "shop-1", "--note", "seen", "--json")
    assert (ran.code, ran.json["decision"], ran.json["run"]) == (0, decision, 7)
    kept = ReviewQueue().get("shop-1")
    assert (kept.decision, kept.note, kept.data, kept.choices) == (decision, "seen", {"run": 7}, {})
    assert len(forge("review", "list", "--all", "--json").json) == 1


def test_a_learned_skill_is_listed_shown_and_forgotten(forge, configure):
    server = configure(model=adding("steady light"))
    shots(storm=f"{MARA}, in a storm")
    (learned,) = forge(*DRAWN, "--json").json[0]["learned"]
    assert learned in forge("skills", "list").out
    shown = forge("skills", "show", learned[:10]).out
    assert "root_cause: The light is not pinned down." in shown
    assert "- steady light" in shown
    for skill in (learned, "starter-blur"):
        assert forge("skills", "forget", skill).code == 0
        assert skill not in forge("skills", "list", "--json").out
        assert forge("skills", "show", skill).code == 2
    forge(*DRAWN, "--fresh")
    assert len(server.requests) == 2


def test_a_terminal_that_knows_only_ascii_still_gets_its_list():
    ReviewQueue().add(Entry(id="cafe", kind="incident", title="café", report=""))
    words = [sys.executable, "-m", "forge", "review", "list"]
    listed = subprocess.check_output(words, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"caf\xe9" in listed

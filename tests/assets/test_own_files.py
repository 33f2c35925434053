"""Forge deletes and overwrites only what it wrote itself."""

# lesson: removed-by-name

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from forge.assets import ContinuityAuditor, Shot, run_batch
from forge.environment import OWN_SECRETS
from tests.assets.studio import DRAWN, MARA, RUN, TOBIN, portrait, saved, shots
from tests.assets.test_prose import BIBLE, HAIR, reader

FINAL = Path("out/final/pier.png")
ECLIPSE = f"{MARA}, under an eclipse"


def plant(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"my own {path}")
    return lambda: all(Path(it).read_text() == f"my own {it}" for it in names)


def test_a_persons_files_stay_wherever_they_are(forge):
    in_final = ("pier.jpg", "pier.png", "pier/layers.psd", "pier/1.png")
    in_round = ("attempt-0.png", "attempt-0.psd", "attempt-0.preview.jpg", "attempt-1/1.png")
    intact = plant(
        "out/results.json",
        "out/contact-sheet.html",
        *(f"out/final/{it}" for it in in_final),
        *(f"out/shots/pier/round-{n}/{it}" for it in in_round for n in (1, 2)),
    )
    shots(pier=MARA)
    ran = forge(*DRAWN)
    assert "The winner is final/pier+forge.png" in ran.err and "results+forge.json" in ran.err
    assert "Contact sheet: out/contact-sheet+forge.html" in ran.out
    shots(pier=ECLIPSE)
    assert forge(*DRAWN, "--max-iterations=1").code == 1
    assert not Path("out/final/pier+forge.png").exists()
    for verb in ("accept", "reopen", "dismiss"):
        assert forge("review", verb, "pier").code == 0 and intact()
    assert json.loads(Path("out/results+forge.json").read_text())[0]["decision"] == "dismissed"
    Path("out/results.json").unlink()
    forge(*DRAWN)
    assert [it.name for it in Path("out").glob("results*")] == ["results.json"]


def test_a_retouched_winner_is_the_winner_until_the_shot_has_another(forge):
    shots(pier=MARA)
    forge(*DRAWN)
    intact = plant(FINAL)
    Path("new.md").write_text("## Character: Mara\n- Eyes: green\n")
    for more in ([], ["--lore=new.md"]):
        assert forge(*DRAWN, "--json", *more).json[0]["final"] == str(FINAL.resolve())
    shots(pier=TOBIN)
    (result,) = forge(*DRAWN, "--json").json
    assert Path(result["final"]).name == "pier+forge.png"
    assert result["left_alone"] == [str(FINAL.resolve())] and intact()


@pytest.mark.parametrize("name", ["final/pier.png", "results.json", "contact-sheet.html"])
@pytest.mark.parametrize("dangling", [False, True])
def test_a_link_is_neither_followed_nor_removed(forge, name, dangling):
    shots(pier=MARA)
    forge(*DRAWN)
    link = Path("out", name)
    before = link.rename("moved").read_bytes()
    link.symlink_to(Path("nowhere" if dangling else "moved").absolute())
    shots(pier=TOBIN)
    assert forge(*DRAWN).code == 0
    assert link.is_symlink() and not Path("nowhere").exists()
    assert Path("moved").read_bytes() == before


def test_frames_are_replaced_among_a_persons_files_and_a_retouched_sequence_stays(
    new_loop, tmp_path
):
    def run(prompt, count):
        (frames := tmp_path / f"given-{count}").mkdir()
        for number in range(count):
            saved(frames / f"{number}.png", portrait(prompt))
        return Path(new_loop().remediate(Shot("pier", prompt, frames)).final)

    intact = plant((final := run(MARA, 3)) / "layers.psd")
    assert run(TOBIN, 2) == final and intact()
    assert sorted(it.name for it in final.iterdir()) == ["0.png", "1.png", "layers.psd"]
    retouched = plant(final / "1.png")
    assert run(MARA, 1).name == "pier+forge" and retouched() and (final / "0.png").exists()


def test_a_winner_whose_attempt_was_cleared_away_is_not_rendered_again_or_lost(new_loop):
    winner = Path(run_batch(loop := new_loop(), [Shot("pier", MARA)])[0].final).read_bytes()
    shutil.rmtree(loop.out / "shots/pier/round-1")
    run_batch(loop, [Shot("pier", MARA)])
    assert loop.renderer.prompts == [MARA]
    run_batch(loop, [Shot("pier", TOBIN)])
    assert (loop.out / "shots/pier/winner.png").read_bytes() == winner


def test_each_retouch_outlasts_its_reopening(forge):
    shots(pier=ECLIPSE)
    forge(*DRAWN, "--max-iterations=0")
    for text in ("one", "two"):
        forge("review", "accept", "pier")
        FINAL.write_text(text)
        forge("review", "reopen", "pier")
    assert {it.read_text() for it in Path("out/shots/pier").glob("accepted-*")} == {"one", "two"}


@pytest.mark.parametrize(
    "name", ["batch.json", "final", "shots", "shots/pier", "shots/pier/progress.json"]
)
def test_a_file_where_the_batch_keeps_its_state_is_named_and_left(forge, name):
    intact = plant(f"out/{name}")
    shots(pier=MARA)
    ran = forge(*DRAWN, "--fresh")
    assert ran.code == 2 and f"out/{name}" in ran.err and intact()


def test_the_demo_keeps_out_of_another_batch(forge):
    shots(harbour=TOBIN)
    forge(*DRAWN)
    assert "not the demo's" in forge("assets", "demo", "--out=out").err
    assert not Path("out/lore.md").exists()


def test_a_facts_file_that_a_person_edited_is_never_rewritten(configure, tmp_path):
    configure(model=reader())
    bible, facts = tmp_path / "bible.md", tmp_path / "bible.facts.yaml"
    for text in (BIBLE.replace(HAIR, ""), BIBLE):
        bible.write_text(text)
        ContinuityAuditor(bible)
    assert list(tmp_path.glob("*.yaml")) == [facts]
    facts.write_text(edited := f"# Ask the author.\n{facts.read_text()}")
    bible.write_text(f"{BIBLE}\nShe wears a red coat.")
    for model in ({}, {"model": None}):
        found = [it.wording for it in ContinuityAuditor(bible, **model).canon("Ilsa").facts]
        assert found == ["grey eyes", "short black hair", "red coat"]
    assert facts.read_text() == edited
    assert "grey" not in (tmp_path / "bible.facts+forge.yaml").read_text()


def test_a_renderer_gets_none_of_forges_keys(forge, monkeypatch):
    for name in (*OWN_SECRETS, "STUDIO_TOKEN"):
        monkeypatch.setenv(name, "http://127.0.0.1:9/kept-from-children")
    script = (
        "import json, os, shutil, sys; json.dump(dict(os.environ), open('seen.json', 'w'));"
        f"shutil.copy({str(saved(Path('a.png')))!r}, json.load(sys.stdin)['output'])"
    )
    shots(pier=MARA)
    assert forge(*RUN, "--renderer-cmd", shlex.join([sys.executable, "-c", script])).code == 0
    seen = json.loads(Path("seen.json").read_text())
    assert "STUDIO_TOKEN" in seen and not seen.keys() & set(OWN_SECRETS)

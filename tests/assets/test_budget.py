"""A batch says what it may take, and stops at a cap."""

import json
from pathlib import Path

import pytest

from forge.remediation import ReviewQueue
from tests.assets.studio import DRAWN, MARA, TOBIN, adding, looking, shots


def drawn():
    return len(list(Path("out/shots").rglob("*.png")))


def test_a_dry_run_spends_nothing_and_its_figures_hold(forge, configure):
    seeing, writing = configure(vision=looking), configure(model=adding("a lantern"))
    shots(good=MARA, dark=f"{TOBIN}, under an eclipse")
    most = forge(*DRAWN, "--dry-run", "--json").json
    assert (most["shots"], most["renders"]) == (2, 8)
    assert not (seeing.requests or writing.requests or Path("out").exists())
    assert "up to 8 renders" in forge(*DRAWN).err and drawn() == 5
    assert 0 < len(writing.requests) <= most["language_model_calls"]
    assert 0 < len(seeing.requests) <= most["vision_model_calls"]
    assert set(forge(*DRAWN, "--dry-run", "--json").json.values()) == {0}
    shots(good=TOBIN, dark=f"{TOBIN}, under an eclipse")
    assert "Shots to do: 1. They may take up to 4 renders" in forge(*DRAWN, "--dry-run").out


def test_it_stops_at_the_cap_on_renders_and_the_next_run_goes_on(forge):
    shots(**{f"s{n}": f"{MARA}, in a cellar" if n % 2 else MARA for n in range(6)})
    ran = forge(*DRAWN, "--budget-renders=5")
    assert (ran.code, drawn(), ReviewQueue().entries()) == (3, 5, [])
    finished = json.loads(Path("out/results.json").read_text())
    assert f"5 renders is spent. {6 - len(finished)} of 6 shots are not finished" in ran.err
    assert finished and all(Path(it["final"]).exists() for it in finished)
    assert (forge(*DRAWN, "--budget-renders=4").code, drawn()) == (0, 9)
    assert forge(*DRAWN, "--budget-renders=0").code == 0


@pytest.mark.parametrize("cap", [0, 1, 9])
def test_every_call_to_either_model_counts(forge, configure, cap):
    seeing, writing = configure(vision=looking), configure(model=adding("steady light"))
    Path("forge.toml").write_text(f"[assets]\nbudget_calls = {cap}\n")
    shots(storm=f"{MARA}, in a storm", odd=f"{MARA}, a red door", good=TOBIN)
    assert forge(*DRAWN).code == 3 and len(seeing.requests + writing.requests) == cap
    assert not ReviewQueue().entries() and forge(*DRAWN, "--budget-calls=99").code == 0


def test_the_reading_of_a_bible_counts_too(forge, configure):
    writing = configure(model=adding(""))
    Path("bible.md").write_text("## Mara\nShe has green eyes, and hates eels.\n")
    shots(good=MARA)
    for flag in ("--dry-run", "--budget-calls=0"):
        ran = forge(*DRAWN, "--lore=bible.md", flag)
        assert (ran.code, writing.requests) == (3, []) and "yet to read" in ran.err
    assert forge(*DRAWN, "--budget-calls=-1").code == 2

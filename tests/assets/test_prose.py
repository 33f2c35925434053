"""A model reads the prose, and code checks the facts."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from forge.assets import ContinuityAuditor
from forge.errors import BadInput, CannotJudge
from tests.assets.studio import saved
from tests.model.server import Response

EYES, HAIR = "Her eyes are like wet slate.", "She hacks her black hair short."
THEN = "In the flashbacks her hair is long."
BIBLE = f"# Notes\n\nIlsa Varga is the Cartographer. {EYES}\n\n{HAIR} {THEN}\n\nShe hates eels.\n"
FACTS = [
    {"thing": "eyes", "colour": "grey", "quote": EYES},
    {"thing": "hair", "colour": "black", "length": "short", "quote": HAIR, "side": None},
    {"thing": "hair", "length": "long", "when": "in the flashbacks", "quote": THEN},
    {"thing": "coat", "colour": "red", "quote": "She wears a red coat."},
    {"thing": "scar"},
    "nonsense",
]
ILSA = {"name": "Ilsa Varga", "kind": "character", "aliases": ["the Cartographer", "Ils"]}


def reader(readings=None, facts=FACTS):
    def answer(request):
        if request.text.startswith("Names so far"):
            made_up = {"name": "Nobody Real", "kind": "character", "facts": facts}
            return json.dumps({"entities": [ILSA | {"facts": facts}, made_up, 7]})
        own = (readings or {}).get(json.loads(request.text)["prompt"], {})
        return json.dumps({"present": ["Ilsa"], "claims": []} | own)

    return answer


@pytest.fixture
def bible(tmp_path):
    (tmp_path / "bible.md").write_text(BIBLE)
    return tmp_path / "bible.md"


def wordings(bible, prompt="Ilsa", **more):
    return [it.wording for it in ContinuityAuditor(bible).canon(prompt, **more).facts]


def test_only_what_the_text_bears_out_is_kept_and_it_is_read_once(forge, configure, bible):
    server = configure(model=reader())
    shown = forge("assets", "lore", bible, "--json").json
    (ilsa,) = shown["entities"]
    assert [(it["wording"], it["when"], it["quote"]) for it in ilsa["facts"]] == [
        ("grey eyes", "", EYES),
        ("short black hair", "", HAIR),
        ("long hair", "in the flashbacks", THEN),
    ]
    assert "the cartographer" in ilsa["aliases"] and "ils" not in ilsa["aliases"]
    assert shown["not_understood"][-1].endswith("She hates eels.")
    assert "To correct it, edit" in forge("assets", "lore", bible).out
    said = forge("assets", "audit", saved("a.png"), "--lore", bible).err
    assert "2 of the lore's 5 statements gave no fact" in said and len(server.requests) == 1


def test_a_correction_outlasts_an_edit_of_the_bible_and_needs_no_model(
    configure, bible, monkeypatch
):
    configure(model=reader())
    wordings(bible)
    file = bible.with_name("bible.facts.yaml")
    file.write_text(file.read_text().replace("colour: grey", "colour: slate blue"))
    bible.write_text(BIBLE.replace(HAIR, "She wears a red coat.").replace("is the", "is still the"))
    assert '"Ilsa Varga: short black hair" is dropped' in ContinuityAuditor(bible).lore.notes[0]
    assert wordings(bible) == ["slate blue eyes", "red coat"]
    monkeypatch.delenv("FORGE_MODEL")
    monkeypatch.delenv("FORGE_MODEL_URL")
    assert wordings(bible, overrides={"when": "flashback"})[-1] == "long hair"
    bible.write_text(f"{bible.read_text()}\nShe limps.")
    assert "has changed since a model read it" in ContinuityAuditor(bible).lore.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("colour: grey", "colour: puce", "facts, item 1, colour: use one of black"),
        ("colour: grey", "color: grey", "color: Extra inputs"),
        ("colour: grey", "colour: grey\n    wording: blue eyes", 'but its wording is "blue eyes"'),
        ("colour: grey", "colour: [", "not valid YAML"),
        ("facts_version: 1", "facts_version: 2", "Upgrade Forge"),
    ],
)
def test_a_slip_in_the_facts_file_is_named_and_nothing_is_lost(configure, bible, old, new, said):
    configure(model=reader())
    wordings(bible)
    file = bible.with_name("bible.facts.yaml")
    file.write_text(text := file.read_text().replace(old, new))
    with pytest.raises(BadInput, match=said):
        wordings(bible)
    assert file.read_text() == text


def test_a_bible_that_could_not_be_read_is_not_taken_for_an_empty_one(configure, bible):
    configure(model=lambda request: Response("", 503))
    with pytest.raises(CannotJudge, match="could not read"):
        wordings(bible)
    configure(model=lambda request: "I like it!")
    assert "could not read a part" in ContinuityAuditor(bible).lore.notes[0]
    assert not bible.with_name("bible.facts.yaml").exists()


def claim(quote, about="Ilsa", thing="eyes", **qualities):
    return {"claims": [{"quote": quote, "about": about, "thing": thing, **qualities}]}


LONG = claim("long hair", thing="hair", length="long")


@pytest.mark.parametrize(
    ("prompt", "reading", "consistent"),
    [
        ("Ilsa meets a baker with blue eyes", claim("blue eyes", "", colour="blue"), True),
        ("Ilsa lifts a lamp, blue eyes wide", claim("blue eyes", colour="blue"), False),
        ("Ilsa, eyes like the sky", claim("eyes like the sky", colour="blue"), False),
        ("Young Ilsa with long hair", LONG | {"conditions": ["In the flashbacks"]}, True),
        ("Ilsa with long hair", LONG, False),
        # A model that is wrong can raise an alarm, but cannot have a prompt damaged.
        ("Ilsa and a blue-eyed baker", claim("blue-eyed", colour="blue"), False),
        ("Ilsa at sea", claim("blue eyes", colour="blue"), True),
        ("Ilsa with blue eyes", {}, False),
        ("Ilsa with blue eyes", {"claims": 3}, False),
    ],
)
def test_the_model_says_whose_a_phrase_is(configure, bible, prompt, reading, consistent):
    server = configure(model=reader({prompt: reading}))
    audit = ContinuityAuditor(bible).audit_asset(None, prompt)
    assert (audit.is_consistent, audit.remediation_prompt) == (consistent, None)
    assert not any("grey" in it.text for it in server.requests[1:])


def test_on_three_bibles_a_truthful_model_finds_nearly_all_and_no_good_prompt_changes():
    script = Path(__file__).parents[2] / "benchmarks/auditor.py"
    said = subprocess.check_output([sys.executable, script, "bibles", "recorded"], text=True)
    counts = {line[:32].strip(): int(line[32:].split()[0]) for line in said.splitlines()}
    assert counts["contradiction"] >= 0.95 * 30 and counts["good: prompt changed"] == 0

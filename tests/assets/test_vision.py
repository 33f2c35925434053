"""Each character is checked on the picture, by a truthful stand-in."""

from pathlib import Path

import pytest

from forge.assets import ContinuityAuditor
from forge.errors import CannotJudge
from tests.assets.studio import DRAWN, MARA, RUN, looking, saved, shots

LORE = """\
## Character: Ilsa
- Eyes: grey
- Hair: short, black
- Scar: left cheek
- Outfit: green coat
- Never: hats

## Character: Odo
- Eyes: brown
- Hair: white
- Outfit: grey robe
"""
ILSA = {
    "eyes": "Grey.",
    "hair": "Short black hair.",
    "scar": "A thin scar on their left cheek.",
    "on the head": "Nothing.",
    "wearing": "A green coat.",
}
ODO = ILSA | {"eyes": "Brown.", "hair": "White.", "scar": "No scar.", "wearing": "A grey robe."}
BAKER = ODO | {"eyes": "Blue.", "on the head": "A white cap.", "wearing": "A white apron."}


def seeing(*people, fingers="Five."):
    def answer(request):
        asked = request.text
        if not people:
            return "No person is visible."
        if "How many" in asked:
            return (
                fingers if "fingers" in asked else "Two." if "arms" in asked else str(len(people))
            )
        person = people[-1 if "on the right" in asked else 0]
        return next(said for topic, said in person.items() if topic in asked)

    return answer


@pytest.fixture
def inspect(tmp_path, configure):
    def inspect(prompt, script):
        configure(vision=script)
        (tmp_path / "lore.md").write_text(LORE)
        auditor = ContinuityAuditor(tmp_path / "lore.md")
        return auditor.inspect(saved(tmp_path / "shot.png"), prompt, auditor.canon(prompt))

    return inspect


@pytest.mark.parametrize(
    ("prompt", "people", "kinds"),
    [
        ("Ilsa", [ILSA], []),
        ("Ilsa and Odo", [ODO, ILSA], []),
        ("Ilsa buys bread", [BAKER, ILSA], []),
        ("Ilsa", [ILSA | {"hair": "Long black hair."}], ["Ilsa hair"]),
        ("Ilsa", [ILSA | {"scar": "A scar on their right cheek."}], ["Ilsa scar"]),
        ("Ilsa", [ILSA | {"scar": "There is no scar."}], ["Ilsa scar"]),
        ("Ilsa", [ILSA | {"on the head": "A straw hat."}], ["Ilsa hat"]),
        ("Ilsa", [ILSA | {"wearing": "A green dress."}], ["Ilsa coat"]),
        ("Ilsa", [], ["Ilsa missing"]),
        ("Ilsa and Odo", [ILSA], ["Odo missing"]),
        ("Ilsa and Odo", [ILSA, ILSA], ["Odo eyes", "Odo hair", "Odo robe"]),
        (
            "Ilsa and Odo",
            [ILSA | {"wearing": ODO["wearing"]}, ODO | {"wearing": ILSA["wearing"]}],
            ["Ilsa coat", "Odo robe"],
        ),
    ],
)
def test_who_is_there_and_what_each_has(inspect, prompt, people, kinds):
    seen = inspect(prompt, seeing(*people))
    assert [it.kind.removeprefix("semantic ") for it in seen.findings] == kinds
    assert kinds or (seen.unchecked, seen.audit.confidence_score) == ((), 0.95)


def test_what_was_not_seen_is_unchecked_and_lowers_the_confidence(inspect):
    seen = inspect("Ilsa", seeing(ILSA | {"hair": "Black.", "scar": "The face is not visible."}))
    assert seen.audit.is_consistent and seen.audit.confidence_score < 0.8
    assert seen.unchecked == ("Semantic",)
    assert seen.unchecked_facts == (
        "Ilsa: short black hair (length)",
        "Ilsa: scar on the left cheek",
    )


def test_a_room_that_is_only_hers_need_not_show_her(inspect):
    seen = inspect("Ilsa's empty cabin", seeing())
    assert seen.audit.is_consistent and "Ilsa: grey eyes" in seen.unchecked_facts


def test_a_count_of_fingers_is_only_advice(inspect):
    seen = inspect("Ilsa", seeing(ILSA, fingers="Six."))
    assert seen.audit.is_consistent and "look at the hands" in seen.notes[0]


@pytest.mark.parametrize(
    ("prompt", "swapped", "kinds", "unchecked"),
    [
        ("Ann and Bea", True, [], ("Ann: green coat", "Bea: red coat")),
        ("Ann on the left, Bea on the right", True, ["Ann coat", "Bea coat"], ()),
        ("Bea, and Ann on the left", False, [], ()),
    ],
)
def test_clothes_cannot_vouch_for_who_wears_them(
    tmp_path, configure, prompt, swapped, kinds, unchecked
):
    coats = [ILSA, ILSA | {"wearing": "A red coat."}]
    configure(vision=seeing(*coats[:: -1 if swapped else 1]))
    twin = "## {}\n- Eyes: grey\n- Outfit: {} coat\n"
    (tmp_path / "lore.md").write_text(twin.format("Ann", "green") + twin.format("Bea", "red"))
    auditor = ContinuityAuditor(tmp_path / "lore.md")
    seen = auditor.inspect(saved(tmp_path / "shot.png"), prompt, auditor.canon(prompt))
    assert [it.kind.removeprefix("semantic ") for it in seen.findings] == kinds
    assert seen.unchecked_facts == unchecked
    assert (seen.audit.confidence_score == 0.95) is not swapped


@pytest.mark.parametrize("people", ["One.", "Nine."])
def test_a_shot_of_which_the_model_saw_nothing_goes_to_a_person(forge, configure, people):
    server = configure(vision=lambda it: people if "people" in it.text else "It is not visible.")
    shots(far=MARA)
    for _ in range(2):
        ran, asked = forge(*DRAWN), len(server.requests)
        assert ran.code == 1 and "needs_human_review  not judged" in ran.out
        assert "made out nothing of Mara" in ran.err and not list(Path("out/final").iterdir())
    assert "Shots to do: 0" in ran.err and forge(*DRAWN) and len(server.requests) == asked
    assert len(list(Path("out/shots/far").rglob("*.png"))) == 1
    assert forge("review", "accept", "far").code == forge(*DRAWN).code == 0
    assert forge("assets", "audit", "out/final/far.png", *RUN[3:5], "--prompt=Mara").code == 3
    with pytest.raises(CannotJudge, match="nothing of Mara"):
        ContinuityAuditor(RUN[4]).audit_asset("out/final/far.png", "Mara")


def test_each_pass_says_how_far_it_was_checked(forge, configure):
    def row(*words):
        return " ".join(forge(*words).out.splitlines()[1].split())

    shots(s=MARA)
    assert row(*RUN, "--audit-only") == "s passed (prompt only) ok"
    assert row(*DRAWN) == "s passed (no vision check) ok"
    configure(vision=lambda it: "Closed." if "eyes" in it.text else looking(it))
    assert row(*DRAWN, "--fresh") == "s passed (checked in part) ok"
    configure(vision=looking)
    assert row(*DRAWN, "--fresh") == "s passed ok"


def test_with_no_picture_and_nobody_from_the_lore_nothing_has_passed(forge):
    shots(sea="The open sea")
    ran = forge(*RUN, "--audit-only", "--json")
    assert (ran.code, ran.json[0]["status"]) == (1, "needs_human_review")
    assert "Nothing was checked" in ran.err
    assert forge(*DRAWN).code == 0 and "Nothing waits" in forge("review", "list").out

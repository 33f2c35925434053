"""Each character is checked on the picture, by a truthful stand-in."""

import pytest

from forge.assets import ContinuityAuditor
from tests.assets.studio import saved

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

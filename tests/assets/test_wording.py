import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forge.assets import ContinuityAuditor, load_lore
from forge.assets.audit.recipes import PromptEdits
from forge.assets.audit.wording import corrected
from forge.assets.lore.canon import canon_for
from forge.errors import BadInput
from tests.assets.studio import LORE


def audit(prompt, **more):
    return ContinuityAuditor(LORE).audit_asset(None, prompt, **more)


@pytest.mark.parametrize(
    ("prompt", "fix"),
    [
        ("Mara with blue eyes by a blue door", "Mara with green eyes by a blue door"),
        ("Mara with blue eyes standing on a pier", "Mara with green eyes standing on a pier"),
        ("Blue-eyed Mara climbs", "Green-eyed Mara climbs"),
        ("Portrait of Mara, icy blue eyes, 35mm", "Portrait of Mara, green eyes, 35mm"),
        ("Mara with short black hair", "Mara with long red hair"),
        ("Mara in an orange coat", "Mara in a yellow coat"),
        ("Mara in a red wool coat at dusk", "Mara in a yellow wool coat at dusk"),
        ("Mara\xa0in\xa0a\xa0red\xa0coat", "Mara\xa0in\xa0a\xa0yellow\xa0coat"),
        ("Mara, (blue eyes:1.3), outdoors", "Mara, (green eyes:1.3), outdoors"),
        (
            "Mara with brown eyes and Tobin with green eyes",
            "Mara with green eyes and Tobin with brown eyes",
        ),
    ],
)
def test_a_fix_changes_only_what_contradicts_the_lore(prompt, fix):
    verdict = audit(prompt)
    assert (verdict.error_category, verdict.remediation_prompt) == ("Semantic", fix)
    assert audit(fix).is_consistent


@pytest.mark.parametrize(
    "prompt",
    [
        "Mara, emerald eyes, auburn hair, under a blue sky",
        "Mara talks to a blue-eyed stranger",
        "Mara eyes the blue horizon",
        "Mara with a blue hair ribbon, without a hat",
        "Tobin with a black eye",
        "Mara, eyes red from crying",
        "Tamara with blue eyes",
        "Mara buys bread from a blue-eyed baker",
        "Mara buys bread from a baker with blue eyes",
        "Mara waves at a baker in a red coat",
        "Tobin looks at Mara with brown eyes",
        "Tobin, Mara, black hair, red hair",
        "Mara beside Tobin, her red hair loose",
        "Mara in a grey sweater under her yellow coat",
        "Mara wearing Tobin's blue jacket",
        "Mara greets a lamplighter, blue eyes wide",
        "Mara's apprentice, blue eyes wide",
        "Mara and Jonas, who has blue eyes",
        "A lamplighter with blue eyes greets Mara",
        "Mara follows the blonde lamplighter",
        "Tobin sells a red coat",
        "Mara helps a marine who still wears his hat",
        "Mara and Tobin, one of them in a hat",
    ],
)
def test_what_only_looks_like_a_contradiction_passes(prompt):
    assert audit(prompt).is_consistent


@pytest.mark.parametrize(
    "prompt",
    [
        "Mara under a wide straw hat",
        "Mara is wearing a hat.",
        "Mara, in a cap",
        "Mara in a purple gown at dusk",
        "Mara at the harbour, blue eyes, 35mm",
        "Mara stands on the pier in a red coat",
        "Mara, blue eyes watching her from the reeds",
        "Mara with white flour dusting hair and hands",
        "Mara with a red coat in her arms",
        "Old Mara with white hair",
        "Mara with golden hair in the sunset",
        "Mara's brown coat hangs on the door",
        "A wanted poster of Mara with black hair",
        "Mara in a hat that hides her face",
        "Mara, her hat in her hand",
        "Mara wearing a hat, a yellow coat and boots",
        "Mara in full plate armour",
        "Mara in a gown of blue silk",
        "Mara with short spiky hair",
        "Mara with blue eyes, under a straw hat",
        "Mara greets a lamplighter, her blue eyes wide",
        "Odo with flowing brown hair",
        "Odo with long flowing brown hair",
    ],
)
def test_an_edit_that_is_not_certain_is_passed_up(tmp_path, prompt):
    (lore := tmp_path / "lore.md").write_text(f"{LORE.read_text()}\n## Odo\n- Hair: bald\n")
    verdict = ContinuityAuditor(lore).audit_asset(None, prompt)
    assert (verdict.error_category, verdict.remediation_prompt) == ("Semantic", None)


@pytest.mark.parametrize(
    ("prompt", "fix"),
    [
        (
            "Mara in a blue blazer and Tobin in a yellow raincoat",
            "Mara in a yellow raincoat and Tobin in a blue blazer",
        ),
        (
            "Mara in a blue raincoat and Tobin in a yellow blazer",
            "Mara in a yellow raincoat and Tobin in a blue blazer",
        ),
        ("Mara in a red jacket", "Mara in a yellow raincoat"),
        ("Mara in a yellow blazer", None),
    ],
)
def test_a_fix_gives_each_their_own_garment(tmp_path, prompt, fix):
    lore = tmp_path / "lore.md"
    lore.write_text("## Mara\n- Outfit: yellow raincoat\n## Tobin\n- Outfit: blue blazer\n")
    verdict = ContinuityAuditor(lore).audit_asset(None, prompt)
    assert (verdict.is_consistent, verdict.remediation_prompt) == (False, fix)


@pytest.mark.parametrize(
    "lines",
    [
        "- Hair: black (she bleaches it blonde for the heist)",
        "- Hair: black, later white",
        "- Hair: usually black",
        "- Hair: black\n- Notes: in the heist her hair is blonde",
        "- Hair: black\n- Disguise: blonde hair",
        "- Hair: black\n\n# Plot\nFor the heist, Ilsa bleaches her hair.",
        "She has black hair.",
    ],
)
def test_no_edit_is_made_from_lore_that_says_more_than_forge_can_read(tmp_path, lines):
    (lore := tmp_path / "lore.md").write_text(f"## Character: Ilsa\n{lines}\n")
    verdict = ContinuityAuditor(lore).audit_asset(None, "Ilsa with blonde hair")
    assert (verdict.is_consistent, verdict.remediation_prompt) == (False, None)


def test_what_may_be_someone_elses_is_said_to_be_unchecked():
    auditor, prompt = ContinuityAuditor(LORE), "Mara meets a baker with blue eyes"
    notes = auditor.inspect(None, prompt, auditor.canon(prompt)).notes
    assert any('"blue eyes" went unchecked' in it for it in notes)


@pytest.mark.parametrize(
    ("prompt", "left"),
    [
        ("A pier, very dark, at sea", "A pier, at sea"),
        ("Mara with very dark hair", "Mara with very dark hair"),
        ("The sky is very dark", "The sky is very dark"),
        ("A very dark alley", "A very dark alley"),
    ],
)
def test_a_skill_removes_a_phrase_only_where_the_rest_stays_whole(prompt, left):
    canon = canon_for(load_lore(LORE), prompt)
    assert PromptEdits(remove=["very dark"]).apply(prompt, canon) == left


def test_an_override_replaces_the_lore_for_one_shot():
    gown = {"Mara": {"outfit": "purple gown"}}
    assert audit("Mara in a purple gown", overrides=gown).is_consistent
    assert audit("Mara in a yellow coat", overrides=gown).error_category == "Semantic"
    assert not audit("Mara with blue eyes", overrides=gown).is_consistent
    with pytest.raises(BadInput, match="Say whose it is"):
        audit("Mara and Tobin", overrides={"outfit": "robe"})


def test_someone_is_known_by_the_cast_list_or_by_any_part_of_their_name():
    assert not audit("A figure with blue eyes", characters=["mara"]).is_consistent
    for form in ("NFC", "NFD"):
        assert not audit(unicodedata.normalize(form, "Réal with blue eyes")).is_consistent


WORDS = "Mara Tobin blue green eyes hair gown hat a an in with her no and , . ( : -eyed İ \n"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=12))
def test_any_prompt_can_be_corrected_and_keeps_its_scene(words):
    prompt = f"At the harbour. {' '.join(words)}. Seagulls overhead"
    fix = corrected(prompt, canon_for(load_lore(LORE), prompt))
    assert fix.startswith("At the harbour.")
    assert fix.endswith("Seagulls overhead")

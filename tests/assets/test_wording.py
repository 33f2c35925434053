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
        ("Blue-eyed Mara climbs", "green-eyed Mara climbs"),
        ("Mara, her eyes an icy blue, waits", "Mara, her eyes green, waits"),
        ("Mara, in a cap", "Mara"),
        ("Mara with short black hair", "Mara with long red hair"),
        ("Mara in an orange coat", "Mara in a yellow coat"),
        ("Mara in a purple gown at dusk", "Mara in a yellow coat at dusk"),
        ("Mara\xa0in\xa0a\xa0gown", "Mara\xa0in\xa0a\xa0yellow coat"),
        ("Mara wearing a hat, at sea", "Mara, at sea"),
        ("Mara, (blue eyes:1.3), outdoors", "Mara, (green eyes:1.3), outdoors"),
        (
            "Mara with brown eyes and Tobin with green eyes",
            "Mara with green eyes and Tobin with brown eyes",
        ),
        ("Mara at the harbour, blue eyes, 35mm", "Mara at the harbour, green eyes, 35mm"),
        ("Mara stands on the pier in a red coat", "Mara stands on the pier in a yellow coat"),
        ("Mara, a young sailor with blue eyes", "Mara, a young sailor with green eyes"),
        ("Mara in a wide straw hat, at sea", "Mara, at sea"),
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
        "Mara watches lamplighters with blue eyes",
        "Mara greets a lamplighter, blue eyes wide",
        "Mara's apprentice, blue eyes wide",
        "Mara and Jonas, who has blue eyes",
        "A lamplighter with blue eyes greets Mara",
        "Mara follows the blonde lamplighter",
        "Tobin sells a red coat",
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


def test_what_may_be_someone_elses_is_said_to_be_unchecked():
    auditor, prompt = ContinuityAuditor(LORE), "Mara meets a baker with blue eyes"
    notes = auditor.inspect(None, prompt, auditor.canon(prompt)).notes
    assert any('"blue eyes" went unchecked' in it for it in notes)


@pytest.mark.parametrize(
    ("prompt", "left"),
    [
        ("A pier, very dark, at sea", "A pier, at sea"),
        ("A very dark pier", "A pier"),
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
    assert audit("Mara in a yellow coat", overrides=gown).remediation_prompt.endswith("purple gown")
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

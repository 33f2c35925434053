import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forge.assets import ContinuityAuditor, load_lore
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
        ("Mara, her eyes an icy blue, waits", "Mara, her eyes a green, waits"),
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
    ],
)
def test_what_only_looks_like_a_contradiction_passes(prompt):
    assert audit(prompt).is_consistent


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

import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from forge.assets import ContinuityAuditor
from forge.errors import BadInput, CannotJudge
from tests.assets.studio import LORE, MARA, looking, portrait, saved
from tests.model.server import Response, completion


def lit(gain):
    return ImageEnhance.Brightness(portrait()).enhance(gain)


def patched(colour):
    picture = portrait().copy()
    picture.paste(colour, (0, 0, 512, 230))
    return picture


def tinted(share):
    return Image.blend(portrait(), Image.new("RGB", portrait().size, "magenta"), share)


@pytest.fixture
def audit(tmp_path):
    def audit(*frames, prompt=MARA, lore=LORE, name="shot.png", **more):
        image = saved(tmp_path / name, *frames)
        return ContinuityAuditor(lore).audit_asset(image, prompt, **more)

    return audit


def test_a_pass_has_five_keys_and_is_surer_with_a_vision_model(audit, configure):
    blind = audit().model_dump()
    configure(vision=looking)
    assert blind.pop("confidence_score") < audit().confidence_score <= 1
    assert blind == {
        "is_consistent": True,
        "error_category": None,
        "mismatch_report": "",
        "remediation_prompt": None,
    }


@pytest.mark.parametrize(
    ("spoil", "words", "allowance"),
    [
        (lambda: lit(0.15), "underexposed", "low-key, dark"),
        (lambda: portrait().point(lambda level: 190 + level // 4), "overexposed", "high-key"),
        (lambda: patched("white"), "Highlights are clipped", "high contrast"),
        (lambda: patched("black"), "Shadows are clipped", "silhouettes"),
        (lambda: ImageEnhance.Contrast(portrait()).enhance(0.2), "Contrast is low", "foggy"),
        (lambda: tinted(0.5), "colour cast", "stylised, neon"),
        (lambda: portrait().filter(ImageFilter.GaussianBlur(4)), "blurred", "soft focus"),
    ],
)
def test_pixels_show_a_fault_unless_the_lore_asks_for_it(audit, tmp_path, spoil, words, allowance):
    verdict = audit(spoil())
    assert (verdict.is_consistent, verdict.error_category) == (False, "Photometric")
    assert words in verdict.mismatch_report
    assert verdict.remediation_prompt.startswith(f"{MARA}, ")
    (tmp_path / "lore.md").write_text(f"## Style\n- **Look:** {allowance}\n")
    assert audit(spoil(), lore=tmp_path / "lore.md").is_consistent


def test_one_strong_colour_or_a_low_key_is_no_fault(audit):
    leaf = ImageOps.colorize(portrait().convert("L"), "#001400", "#a0f040")
    spotlit = lit(0.1)
    spotlit.paste(portrait().crop((180, 160, 330, 310)), (180, 160))
    assert audit(leaf).is_consistent and audit(spotlit).is_consistent


def test_darkness_is_allowed_only_where_the_lore_or_the_shot_asks_for_it(audit, tmp_path):
    assert audit(lit(0.15), prompt="Mara in the crypt").is_consistent
    assert audit(lit(0.15), overrides={"lighting": "night"}).is_consistent
    for asked in ("At night, moonlit, low-key lighting", "in a dark alley", "no hat, candlelight"):
        assert audit(lit(0.15), prompt=f"Mara, {asked}").is_consistent
    for other in ("with dark hair", "in a dark coat", "by a dark blue door", "not dark"):
        assert not audit(lit(0.15), prompt=f"Mara {other}").is_consistent
    assert "blank" in audit(lit(0), prompt="Mara in the crypt").mismatch_report
    (tmp_path / "lore.md").write_text("## Mara\n- Hair: dark\n## Style\n- Lighting: never dark\n")
    assert not audit(lit(0.15), prompt="Mara", lore=tmp_path / "lore.md").is_consistent


@pytest.mark.parametrize("name", ["a.jpg", "a.webp", "a.gif", "a.tif", "a.bmp"])
def test_every_format_gets_the_same_verdict(audit, name):
    assert [audit(lit(gain), name=name).is_consistent for gain in (1, 0.15)] == [True, False]


def test_deep_and_transparent_pictures_are_not_misread(audit):
    assert audit(
        portrait().convert("L").convert("I").point(lambda v: v * 257).convert("I;16")
    ).is_consistent
    cut_out = Image.new("RGBA", (900, 900))
    cut_out.paste(portrait(), (200, 200))
    assert audit(cut_out).is_consistent


def test_flicker_and_drift_show_in_an_animation(audit):
    flicker = audit(*map(lit, (1, 0.98, 0.6, 1)), name="shot.gif")
    assert (flicker.error_category, flicker.remediation_prompt) == ("Temporal", None)
    assert "frame 3 of 4" in flicker.mismatch_report
    assert "drifts: brightness" in audit(*map(lit, (1, 0.9, 0.8, 0.7))).mismatch_report
    assert "drifts: colour" in audit(*map(tinted, (0, 0.1, 0.2, 0.3))).mismatch_report
    assert audit(*map(lit, (1, 0.6, 0.98)), overrides={"lighting": "lightning"}).is_consistent


def test_a_pan_from_shade_into_light_is_no_drift(audit):
    scene = Image.new("RGB", (1024, 512), "#f0f0f0")
    scene.paste(lit(0.7))
    assert audit(*(scene.crop((x, 0, x + 512, 512)) for x in range(0, 193, 64))).is_consistent


def test_a_folder_is_read_in_the_order_that_people_count(tmp_path):
    for number in range(1, 12):
        saved(tmp_path / f"frame{number}.jpg", lit(0.6 if number == 10 else 1))
    (tmp_path / "._frame1.jpg").write_text("left by a file manager")
    assert "frame 10 of 11" in ContinuityAuditor().audit_asset(tmp_path).mismatch_report
    (tmp_path / "empty").mkdir()
    with pytest.raises(BadInput, match="holds no frames"):
        ContinuityAuditor().audit_asset(tmp_path / "empty")


def test_the_picture_is_judged_with_questions_that_give_nothing_away(audit, configure):
    server = configure(vision=looking)
    blue_eyed = portrait(MARA.replace("green", "blue"))
    verdict = audit(blue_eyed)
    assert (verdict.is_consistent, verdict.error_category) == (False, "Semantic")
    assert "green eyes" in verdict.mismatch_report
    assert '"Blue"' in verdict.mismatch_report
    asked = " ".join(request.text for request in server.requests).split()
    assert not {"green", "red", "yellow"} & set(asked)
    assert audit(blue_eyed, prompt="Mara", overrides={"eyes": "blue"}).is_consistent
    drifted = audit(portrait(), blue_eyed)
    assert drifted.error_category == "Temporal"
    assert "drifted by frame 2" in drifted.mismatch_report


@pytest.mark.parametrize(
    ("topic", "answer", "category"),
    [
        ("eyes", "Her eyes are a striking emerald.", None),
        ("eyes", "They are blue, not green.", "Semantic"),
        ("eyes", "She has blue eyes and a green scarf.", "Semantic"),
        ("eyes", "Her eyes are closed.", None),
        ("hair", "Auburn.", None),
        ("coat", "A black jacket over a yellow scarf.", "Semantic"),
        ("fingers", "There are 6 fingers on the left hand.", None),
        ("fingers", "No hands are visible.", None),
        ("arms", "Three arms.", "Anatomical"),
    ],
)
def test_answers_are_compared_as_models_word_them(audit, configure, topic, answer, category):
    configure(vision=lambda request: answer if topic in request.text else looking(request))
    assert audit().error_category == category


@pytest.mark.parametrize(
    "answer",
    [
        Response("", 500),
        Response({"error": "bad key"}, 401),
        completion(""),
        completion("I'm sorry, I can't help with that."),
        completion("Lorem ipsum."),
    ],
)
def test_a_configured_check_that_cannot_run_is_no_pass(audit, configure, answer):
    configure(vision=lambda request: answer)
    with pytest.raises(CannotJudge, match="vision model could not check"):
        audit()

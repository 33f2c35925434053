import json
from dataclasses import replace
from unittest.mock import Mock

import pytest
from PIL import Image

from forge.assets import ExampleRenderer, Shot, run_batch
from forge.assets.audit.known_fixes import asset_skills
from forge.errors import BadInput
from forge.remediation import ReviewQueue, Skill
from tests.assets.studio import (
    MARA,
    TOBIN,
    Recording,
    adding,
    colour_of,
    looking,
    portrait,
    saved,
    tiers,
)
from tests.model.server import Response, completion

STORM = Shot("storm", f"{MARA}, in a storm")
ECLIPSE = Shot("eclipse", f"{MARA}, under an eclipse")


def test_a_shot_that_contradicts_its_lore_is_rendered_again_and_passes(
    tmp_path, configure, new_loop
):
    configure(vision=looking)
    wrong = "Mara with blue eyes and red hair, in a yellow coat, in a forest"
    image = saved(tmp_path / "given.png", portrait(wrong))
    loop = new_loop()
    assert "vision model said" in loop.auditor.audit_asset(image, "Mara").mismatch_report

    result = loop.remediate({"shot_id": "forest", "prompt": wrong, "image": str(image)})

    first, second = result.attempts
    assert (first.tier, first.audit.is_consistent) == (0, False)
    assert first.audit.error_category == "Semantic"
    assert loop.renderer.prompts == [f"{MARA}, in a forest"] == [first.audit.remediation_prompt]
    assert (second.tier, second.audit.is_consistent) == (1, True)
    assert (result.status, result.unchecked, result.model_calls) == ("remediated", (), 0)
    assert colour_of("eyes", Image.open(result.final)) == "green"
    assert colour_of("eyes", Image.open(image)) == "blue"


def test_a_corrected_prompt_is_not_enough_while_the_picture_is_still_wrong(configure, new_loop):
    configure(vision=looking)
    deaf = Recording(lambda job: replace(job, prompt=MARA.replace("green", "blue")))
    result = new_loop(deaf).remediate(Shot("s", "Mara with blue eyes"))
    assert (result.status, result.final) == ("needs_human_review", None)
    assert result.attempts[0].image is None  # No render is spent on a prompt that is wrong.


@pytest.mark.parametrize(
    ("cap", "climbed"), [(0, [0]), (1, [0, 1]), (None, [0, 1, 2, 3]), (5, [0, 1, 2, 2, 2, 3])]
)
def test_a_shot_that_can_never_pass_stops_at_the_cap(configure, new_loop, cap, climbed):
    server = configure(model=lambda request: adding(f"lamp {len(server.requests)}")(request))
    loop = new_loop(max_iterations=cap)
    result = loop.remediate(ECLIPSE)
    assert (result.status, result.ending) == ("needs_human_review", "out_of_iterations")
    assert tiers(result) == climbed
    assert len(set(loop.renderer.prompts)) == len(loop.renderer.jobs) == len(climbed)
    assert not list(loop.out.glob("final/*"))
    (entry,) = ReviewQueue().entries()
    assert all(attempt.prompt in entry.report for attempt in result.attempts)
    assert "the best so far" in entry.report
    assert not any(skill.successes for skill in asset_skills().all())


def test_a_second_batch_needs_fewer_model_calls_than_the_first(configure, new_loop):
    server = configure(model=adding("steady light"))
    (first,) = run_batch(new_loop(out="one"), [STORM])
    assert (tiers(first), first.status, len(server.requests)) == ([0, 1, 2], "remediated", 1)
    assert first.attempts[0].audit.remediation_prompt is None

    (second,) = run_batch(new_loop(out="two"), [Shot("deck", f"{TOBIN}, on deck in a storm")])
    assert (tiers(second), second.status, len(server.requests)) == ([0, 1], "remediated", 1)
    assert second.attempts[1].prompt == f"{TOBIN}, on deck in a storm, steady light"
    skill = asset_skills().get(first.learned[0])
    assert (skill.successes, skill.origin["shot_id"]) == (2, "storm")


def test_the_model_is_told_the_prompt_the_report_and_what_was_tried(configure, new_loop):
    server = configure(model=adding("a lantern"))
    result = new_loop().remediate(ECLIPSE)
    told = server.requests[0].text
    assert ECLIPSE.prompt in told
    assert result.attempts[1].prompt in told
    assert result.attempts[1].audit.mismatch_report in told
    assert result.attempts[2].root_cause == "The light is not pinned down."
    assert asset_skills().get("starter-underexposed").failures == 1


def test_a_skill_whose_fix_is_damaged_gives_way_to_the_next(new_loop, caplog):
    match = {"category": "Photometric", "fault": "underexposed"}
    damaged = asset_skills().learn(Skill.new("asset", "Damaged", match, "add: [", {}))
    (result,) = run_batch(new_loop(), [Shot("s", f"{MARA}, in a cellar")])
    assert result.attempts[1].skills == ("starter-underexposed",) and damaged.id in caplog.text


def test_a_skill_that_is_not_sure_enough_gives_way_to_the_model(configure, new_loop):
    configure(model=adding("bright lamps"))
    result = new_loop(min_confidence=0.9).remediate(Shot("s", f"{MARA}, in a cellar"))
    assert (tiers(result), result.status) == ([0, 2], "remediated")


@pytest.mark.parametrize(
    "answer",
    [
        Response({"error": {"message": "slow down"}}, 429),
        Response("<html>Gateway Time-out</html>", 504),
        completion(None, refusal="No."),
        completion('{"root_cause": "x", "fix_prompt": "Mara wi', "length"),
        completion('{"fix_prompt": 7}'),
        completion('{"fix_prompt": "The new prompt."}'),
        completion('{"fix_prompt": "..."}'),
        completion("Try more light!"),
    ],
)
def test_a_model_that_fails_ends_in_the_rewrite(configure, new_loop, answer):
    configure(model=lambda request: answer)
    result = new_loop().remediate(STORM)
    assert (tiers(result), result.status, result.learned) == ([0, 1, 3], "remediated", ())
    assert [setback.tier for setback in result.setbacks] == [2]
    assert result.attempts[2].prompt.startswith(STORM.prompt)


def test_a_fix_that_drops_the_scene_gets_it_back(configure, new_loop):
    configure(model=lambda request: '```json\n{"fix_prompt": "steady light"}\n```')
    assert new_loop().remediate(STORM).attempts[2].prompt == f"{STORM.prompt}, steady light"


@pytest.mark.parametrize(("cap", "climbed"), [(3, [0, 1]), (1, [0, 2])])
def test_a_models_words_get_no_credit_for_what_a_new_seed_may_do(configure, new_loop, cap, climbed):
    counts = iter(["Three.", "Two."])
    configure(
        vision=lambda request: next(counts) if "arms" in request.text else looking(request),
        model=adding("lucky charm"),
    )
    result = new_loop(max_iterations=cap).remediate(Shot("a", MARA))
    before, after = result.attempts
    assert (tiers(result), result.status, result.learned) == (climbed, "remediated", ())
    assert before.audit.error_category == "Anatomical" and before.seed != after.seed
    assert (after.prompt == MARA) == (cap == 3)


@pytest.mark.parametrize("sees", [False, True])
def test_a_skill_earns_credit_only_from_a_check_of_the_picture(configure, new_loop, sees):
    if sees:
        configure(vision=looking)
    result = new_loop().remediate(Shot("s", MARA.replace("green", "blue")))
    assert (result.status, result.prompt_only) == ("remediated", not sees)
    assert ("Mara: green eyes" in result.unchecked_facts) is not sees
    assert asset_skills().get("starter-contradicts-lore").successes == sees


@pytest.mark.parametrize(
    "shot",
    [
        Shot("s", f"{MARA}, in a cellar. At night, moonlit, low-key lighting"),
        Shot("s", f"{MARA}, in a cellar", columns={"time_of_day": "night"}),
        Shot("s", f"{MARA}, running, motion blur"),
    ],
)
def test_a_look_that_the_shot_asks_for_is_published_as_it_is(new_loop, shot):
    result = (loop := new_loop()).remediate(shot)
    assert (result.status, loop.renderer.prompts) == ("passed", [shot.prompt])


def test_a_fix_cannot_excuse_a_fault_by_asking_for_it(configure, new_loop):
    configure(model=adding("at night"))
    assert new_loop().remediate(ECLIPSE).status == "needs_human_review"


def test_an_unchanged_picture_is_no_fix(new_loop, tmp_path):
    wrong = MARA.replace("green", "blue")
    deaf = Recording(lambda job: replace(job, prompt=wrong, seed=1))
    result = new_loop(deaf).remediate(Shot("s", wrong, saved(tmp_path / "s.png", portrait(wrong))))
    assert (result.status, result.final) == ("needs_human_review", None)
    assert {it.findings[0].fault for it in result.attempts[1:]} == {"unchanged"}
    skill = asset_skills().get("starter-contradicts-lore")
    assert (skill.successes, skill.failures) == (0, 0)


def test_an_uncertain_edit_goes_to_the_model_or_else_to_a_person(configure, new_loop):
    shot = Shot("s", f"{MARA}, under a wide straw hat")
    alone = new_loop(out="alone").remediate(shot)
    assert (tiers(alone), alone.status) == ([0], "needs_human_review")
    assert "is certain" in alone.setbacks[0].reason
    configure(model=lambda request: json.dumps({"fix_prompt": f"{MARA}, bareheaded"}))
    assert tiers(new_loop().remediate(shot)) == [0, 2]


@pytest.mark.parametrize("form", [lambda it: it, lambda it: it.model_dump(mode="json")])
def test_audit_then_pass_the_report_then_audit_again(configure, new_loop, tmp_path, form):
    configure(vision=looking)
    image, loop = saved(tmp_path / "s.png", portrait(MARA.replace("green", "blue"))), new_loop()
    report = loop.auditor.audit_asset(image, "Mara with red hair, in a yellow coat")
    result = loop.remediate(Shot("s", "Mara with red hair, in a yellow coat", image), form(report))
    assert loop.renderer.prompts == [report.remediation_prompt]
    assert loop.auditor.audit_asset(result.final, "Mara").is_consistent


@pytest.mark.parametrize("form", [Shot, dict])
@pytest.mark.parametrize("drawn", [False, True])
def test_a_report_alone_is_enough_to_mend_its_shot(new_loop, tmp_path, form, drawn):
    wrong = "Mara with blue eyes standing at the harbour"
    image = str(saved(tmp_path / "s.png", portrait(wrong))) if drawn else None
    bad_asset = form(shot_id="s", prompt=wrong, image=image)
    engine = new_loop(Mock(wraps=ExampleRenderer(), spec=["dispatch_shots"]))

    report = engine.auditor.audit_asset(bad_asset)
    assert not report.is_consistent and report == engine.auditor.audit_asset(image, wrong)
    result = engine.remediate(report)

    ((job,),) = engine.renderer.dispatch_shots.call_args.args
    assert job.prompt == "Mara with green eyes standing at the harbour"
    assert (result.shot_id, result.status) == ("s", "remediated")
    assert engine.auditor.audit_asset(result.final, job.prompt).is_consistent
    with pytest.raises(BadInput, match="knows no prompt"):
        engine.remediate(engine.auditor.audit_asset(result.final))


def test_a_reported_fault_that_forge_cannot_see_is_mended_and_stays_unchecked(configure, new_loop):
    configure(vision=looking)
    result = new_loop().remediate(Shot("s", MARA), report="Her buttons are on the wrong side.")
    assert result.attempts[0].audit.mismatch_report == "Her buttons are on the wrong side."
    assert (result.status, result.unchecked) == ("remediated", ("Semantic",))
    with pytest.raises(BadInput, match="not an audit: is_consistent"):
        new_loop().remediate(Shot("s", MARA), {"ok": False})


def test_the_same_prompt_is_no_fix_for_a_dark_picture(configure, new_loop):
    configure(model=lambda request: json.dumps({"fix_prompt": ECLIPSE.prompt}))
    result = new_loop().remediate(ECLIPSE)
    assert tiers(result) == [0, 1, 3]
    assert "already been tried" in result.setbacks[0].reason


def test_model_calls_and_time_bound_a_shot(configure, new_loop):
    server = configure(model=adding("steady light"))
    assert tiers(new_loop(max_model_calls=0).remediate(STORM)) == [0, 1, 3]
    late = new_loop(out="late", max_seconds=0.001).remediate(STORM)
    assert (tiers(late), late.ending, server.requests) == ([0], "out_of_time", [])


def test_a_vision_model_that_is_down_passes_nothing(configure, new_loop):
    configure(vision=lambda request: Response("", 503))
    result = new_loop().remediate(Shot("s", MARA))
    assert (result.status, result.outage, result.final) == ("needs_human_review", True, None)
    assert result.attempts[0].audit is None

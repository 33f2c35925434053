import shutil
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from forge.assets import RenderFailed, Shot, run_batch
from forge.cli.assets.commands import log_lessons
from forge.errors import BadInput
from forge.lessons import list_lessons
from forge.remediation import ReviewQueue
from forge.store import locked
from tests.assets.studio import LORE, MARA, TOBIN, Recording, looking, saved, tiers
from tests.model.server import Response

GOOD = Shot("good", MARA)
CELLAR = Shot("cellar", f"{TOBIN}, in a cellar")


def test_shots_run_side_by_side_and_come_back_in_order(new_loop):
    together = threading.Barrier(3, timeout=30)
    loop = new_loop(Recording(lambda job: together.wait() and None))
    results = run_batch(loop, [Shot(name, MARA) for name in "cab"], jobs=3)
    assert [(r.shot_id, r.status) for r in results] == [(name, "passed") for name in "cab"]
    assert sorted(path.stem for path in loop.out.glob("final/*.png")) == list("abc")


def test_a_stopped_batch_goes_on_from_the_attempt_that_it_reached(new_loop):
    def stop_at_the_fix(job):
        if "well-lit" in job.prompt:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_batch(new_loop(Recording(stop_at_the_fix)), [GOOD, CELLAR], jobs=1)
    loop = new_loop()
    results = run_batch(loop, [GOOD, CELLAR])
    assert [tiers(result) for result in results] == [[0], [0, 1]]
    assert loop.renderer.prompts == [results[1].attempts[1].prompt]
    assert run_batch(loop, [GOOD, CELLAR]) == results
    assert len(loop.renderer.jobs) == 1


def test_only_a_shot_that_changed_is_done_again_even_in_a_moved_folder(new_loop, tmp_path):
    run_batch(new_loop(), [GOOD, CELLAR])
    (tmp_path / "out").rename(tmp_path / "moved")
    shutil.rmtree(tmp_path / "moved" / "final")
    loop = new_loop(out="moved")
    results = run_batch(loop, [replace(GOOD, prompt=TOBIN), CELLAR])
    assert loop.renderer.prompts == [TOBIN]
    assert all(Path(result.final).exists() for result in results)
    run_batch(loop, [CELLAR], fresh=True)
    assert len(loop.renderer.jobs) == 3


def test_new_lore_takes_back_a_winner(new_loop, tmp_path):
    (before,) = run_batch(new_loop(), [GOOD])
    (tmp_path / "new.md").write_text(LORE.read_text().replace("green", "grey"))
    (after,) = run_batch(new_loop(lore=tmp_path / "new.md", max_iterations=0), [GOOD])
    assert (before.status, after.status) == ("passed", "needs_human_review")
    assert not Path(before.final).exists()


def test_after_an_outage_the_picture_is_judged_and_not_rendered_again(configure, new_loop):
    configure(vision=lambda request: Response("", 503))
    assert run_batch(new_loop(), [GOOD])[0].outage
    configure(vision=looking)
    loop = new_loop()
    assert run_batch(loop, [GOOD])[0].status == "passed"
    assert (loop.renderer.jobs, ReviewQueue().entries()) == ([], [])


def test_a_higher_cap_takes_up_what_a_lower_one_left(new_loop):
    assert run_batch(new_loop(max_iterations=0), [CELLAR])[0].status == "needs_human_review"
    assert tiers(run_batch(new_loop(), [CELLAR])[0]) == [0, 1]


def test_a_bad_picture_or_render_fails_its_own_shot(new_loop, tmp_path):
    (tmp_path / "torn.png").write_bytes(saved(tmp_path / "whole.png").read_bytes()[:3000])
    (tmp_path / "text.png").write_text("not a picture")
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")

    def refuse(job):
        if job.shot_id == "refused":
            raise RenderFailed("Out of memory.")

    names = ["torn", "text", "huge", "absent"]
    shots = [Shot(name, MARA, tmp_path / f"{name}.png") for name in names]
    *bad, good = run_batch(new_loop(Recording(refuse)), [*shots, Shot("refused", MARA), GOOD])
    assert good.status == "passed"
    for result, words in zip(bad, ["corrupt", "corrupt", "too large", "no image", "memory"]):  # noqa: B905
        assert (result.status, result.outage) == ("needs_human_review", False)
        assert words in result.attempts[0].error


def test_an_id_names_no_file_outside_and_text_stays_text_on_the_sheet(new_loop, tmp_path):
    loop = new_loop()
    shots = [Shot("../../<b>up", f"{MARA} <script>alert(1)</script>"), CELLAR]
    results = run_batch(loop, shots)
    assert Path(results[0].final).parent == loop.out / "final"
    sheet = (loop.out / "contact-sheet.html").read_text()
    assert "<script" not in sheet
    assert "<b>up" not in sheet
    assert "&lt;script&gt;" in sheet
    assert sheet.count("<img ") == len(list(loop.out.glob("shots/*/*/*.preview.jpg"))) == 3


def test_each_kind_of_failure_is_one_lesson_and_each_batch_one_occurrence(new_loop, tmp_path):
    ledger = tmp_path / "LESSONS.md"
    shots = [CELLAR, replace(CELLAR, shot_id="again"), Shot("eyes", "Mara with blue eyes")]
    for out in ("one", "one", "two"):
        log_lessons(run_batch(new_loop(out=out), shots), tmp_path / out, ledger)
    assert {lesson.id: lesson.seen_count for lesson in list_lessons(file=ledger)} == {
        "asset-photometric-underexposed": 2,
        "asset-semantic-mara-eyes": 2,
    }


def test_mistakes_are_named_before_the_first_render(new_loop):
    loop = new_loop()
    with pytest.raises(BadInput, match=r"Shot b: .*Did you mean Mara"):
        run_batch(loop, [GOOD, Shot("b", "a pier", characters=["Marra"])])
    with pytest.raises(BadInput, match="which this batch rewrites"):
        run_batch(loop, [Shot("a", MARA, loop.out / "final" / "a.png")])
    with locked(loop.out / "batch.json"), pytest.raises(BadInput, match="Another batch"):
        run_batch(loop, [GOOD])
    with pytest.raises(BadInput, match="two shots"):
        run_batch(loop, [GOOD, replace(GOOD, prompt=TOBIN)])
    assert loop.renderer.jobs == []


def test_progress_from_a_later_forge_is_refused(new_loop):
    loop = new_loop()
    (loop.out / "shots" / "good").mkdir(parents=True)
    (loop.out / "shots" / "good" / "progress.json").write_text('{"progress_version": 99}')
    with pytest.raises(BadInput, match="progress_version 99"):
        run_batch(loop, [GOOD])


def test_one_picture_for_every_prompt_passes_no_shot(new_loop, tmp_path):
    deaf = Recording(lambda job: replace(job, prompt=MARA, seed=1))
    shots = [Shot(name, f"{MARA}, at the {name}") for name in ("pier", "inn", "mill")]
    for _ in range(2):
        results = run_batch(loop := new_loop(deaf), shots)
        assert all("very same picture" in it.doubt and not it.settled for it in results)
        assert not list(loop.out.glob("final/*")) and len(deaf.jobs) == 3
        assert len(ReviewQueue().entries(decided_too=True)) == 3
    assert not new_loop(deaf).remediate(Shot("late", TOBIN)).settled
    assert all(it.final for it in run_batch(new_loop(), shots, fresh=True))


def test_a_doubt_is_lifted_when_the_other_picture_changes(new_loop):
    one, two = Shot("one", f"{MARA}, waving", seed=1), Shot("two", f"{MARA}, sitting", seed=1)
    assert not any(it.settled for it in run_batch(new_loop(), [one, two]))
    results = run_batch(new_loop(), [one, replace(two, seed=2)], jobs=1)
    assert all(Path(it.final).exists() for it in results) and not ReviewQueue().entries()


def test_shots_may_share_a_prompt_or_a_picture_of_their_own(new_loop, tmp_path):
    plate = saved(tmp_path / "plate.png")
    shots = [Shot("a", MARA, seed=1), Shot("b", f"{MARA}.", seed=1)]
    shots += [Shot("c", "Mara waves", plate), Shot("d", "Mara sits", plate)]
    assert {it.status for it in run_batch(new_loop(), shots)} == {"passed"}

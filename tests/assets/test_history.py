"""What counts as an edit, and what a shot remembers."""

# lesson: batch-forgot-its-past

import json
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from forge.assets import ComfyUIRenderer, Shot, run_batch
from forge.assets.review.decisions import accept
from forge.remediation import Decision, ReviewQueue
from tests.assets.studio import LORE, MARA, SAMPLES, TOBIN, Recording, looking, saved, tiers
from tests.model.server import Response

GOOD = Shot("good", MARA, columns={"status": "wip", "steps": "20"})
CELLAR = Shot("cellar", f"{TOBIN}, in a cellar")
ECLIPSE = Shot("eclipse", f"{MARA}, under an eclipse")


def having(shot, **columns):
    return replace(shot, columns={**shot.columns, **columns})


def listed(loop):
    return json.loads((loop.out / "results.json").read_text())


def stop(job):
    raise KeyboardInterrupt


@pytest.fixture
def lore(tmp_path):
    def lore(old, new):
        assert old in LORE.read_text()
        (path := tmp_path / "new.md").write_text(LORE.read_text().replace(old, new))
        return path

    return lore


def test_what_reaches_neither_renderer_nor_audit_is_shown_and_is_no_edit(new_loop):
    shot = replace(GOOD, characters=["Mara", "Tobin"])
    (before,) = run_batch(loop := new_loop(), [shot])
    shot = having(shot, status="<approved>", description="Wide", location="a quay")
    shot = replace(shot, characters=["tobin", "mara"], seed=before.attempts[0].seed)
    for _ in range(2):
        assert run_batch(loop, [shot])[0].attempts == before.attempts
    assert len(loop.renderer.jobs) == 1 and listed(loop)[0]["columns"] == shot.columns
    assert "status: &lt;approved&gt;" in (loop.out / "contact-sheet.html").read_text()
    run_batch(loop, [replace(shot, seed=7)])
    assert loop.renderer.jobs[-1].seed == 7


@pytest.mark.parametrize(
    ("read", "renders"),
    [
        (lambda job: job.columns["steps"], [1, 2, 2]),
        (lambda job: job.columns.get("lora"), [1, 1, 2]),
        (lambda job: json.dumps(job.columns), [2, 3, 4]),
        (lambda job: {**job.columns}, [2, 3, 4]),
        (asdict, [2, 3, 4]),
    ],
)
def test_a_column_that_a_python_renderer_reads_is_an_edit(new_loop, read, renders):
    loop, shot, counts = new_loop(Recording(lambda job: read(job) and None)), GOOD, []
    loop.remediate(shot)
    for change in ({"status": "approved", "steps": 20}, {"steps": 30}, {"lora": "ink"}):
        loop.remediate(shot := having(shot, **change))
        counts.append(len(loop.renderer.jobs))
    assert counts == renders


def test_only_the_value_that_comfyui_is_sent_counts(new_loop, monkeypatch):
    sent = []

    def picture(self, graph, *_):
        sent.append(graph["3"]["inputs"]["steps"])
        return (saved(loop.out / "made.png")).read_bytes()

    monkeypatch.setattr(ComfyUIRenderer, "_picture", picture)
    renderer = ComfyUIRenderer("127.0.0.1:9", SAMPLES / "workflow.json", ["steps=3.steps"])
    loop = new_loop(renderer)
    for columns in ({"steps": "25"}, {"status": "approved", "steps": "25.0"}, {"steps": 30}):
        loop.remediate(having(GOOD, **columns))
    assert sent == [25, 30]


def test_a_seed_that_no_render_took_and_an_image_cleared_away_are_no_edits(new_loop, tmp_path):
    (seedless := Recording()).takes_seed = False
    given = Shot("given", MARA, saved(tmp_path / "given.png"))
    before = run_batch(loop := new_loop(seedless), [GOOD, given])
    given.image.unlink()
    assert run_batch(loop, [replace(it, seed=7) for it in (GOOD, given)]) == before
    assert len(seedless.jobs) == 1


def test_a_new_status_leaves_a_decision_as_it_was(new_loop):
    loop = new_loop(max_iterations=0)
    ReviewQueue().decide(loop.remediate(ECLIPSE).review_id, Decision.DISMISSED, "Cut")
    result = loop.remediate(having(ECLIPSE, status="cut"))
    assert (result.decision, result.flags, result.columns) == ("dismissed", (), {"status": "cut"})
    (before,) = loop.remediate(replace(ECLIPSE, prompt=MARA)).earlier
    assert (before.decision, before.note, len(before.attempts)) == ("dismissed", "Cut", 1)


def test_one_shot_of_three_keeps_the_others_even_stopped_damaged_or_moved(new_loop, tmp_path):
    three = [GOOD, Shot("b", TOBIN), Shot("a", MARA)]
    run_batch(new_loop(), three)
    with pytest.raises(KeyboardInterrupt):
        run_batch(new_loop(Recording(lambda job: "well-lit" in job.prompt and stop(job))),
                  [replace(CELLAR, shot_id="good")])  # fmt: skip
    (tmp_path / "out/shots/a/progress.json").write_text("{")
    (tmp_path / "out").rename(tmp_path / "moved")
    assert len(run_batch(loop := new_loop(out="moved"), three[1:2], fresh=True)) == 1
    assert [it["shot_id"] for it in listed(loop)] == ["good", "b", "a"]
    assert all(Path(it["final"]).exists() for it in listed(loop))
    assert (loop.out / "contact-sheet.html").read_text().count("<h2>") == 3


@pytest.mark.parametrize("between", ["nothing", "an outage", "lore that fails it"])
def test_a_mended_shot_stays_mended_under_new_lore(new_loop, lore, configure, between):
    configure(vision=looking)
    (before,) = run_batch(new_loop(), [CELLAR])
    new = lore("black", "black\n- **Never:** hats")
    if between == "an outage":
        configure(vision=lambda request: Response("", 503))
        assert run_batch(new_loop(lore=new), [CELLAR])[0].outage
        configure(vision=looking)
    elif between != "nothing":
        (failed,) = run_batch(new_loop(lore=lore("brown", "grey"), max_iterations=0), [CELLAR])
        assert not failed.settled and failed.earlier[0].attempts == before.attempts
        new = LORE
    for _ in range(2):
        (after,) = run_batch(loop := new_loop(lore=new), [CELLAR])
        assert (after.status, tiers(after), loop.renderer.jobs) == ("remediated", [0, 1], [])
        assert [it.image for it in after.attempts] == [it.image for it in before.attempts]
        assert after.attempts[1].skills == before.attempts[1].skills
        assert Path(after.final).exists() and bool(after.earlier) == (new == LORE)


def test_starting_over_keeps_every_round_and_every_note(new_loop):
    loop = new_loop(max_iterations=0)
    ReviewQueue().decide(loop.remediate(ECLIPSE).review_id, Decision.RETRY, "Once more")
    loop.remediate(ECLIPSE)
    loop.remediate(ECLIPSE, fresh=True)
    (result,) = run_batch(loop, [replace(ECLIPSE, prompt=MARA)])
    assert [(it.why, it.note) for it in result.earlier] == [
        ("A person sent it back.", "Once more"),
        ("The batch was started over.", ""),
        ("The shot was edited.", ""),
    ]
    sheet = (loop.out / "contact-sheet.html").read_text()
    assert sheet.count("<img ") == 4 and "Once more" in sheet


@pytest.mark.parametrize("stopped", [False, True])
def test_a_retry_asked_while_the_next_round_runs_is_taken_up_once(new_loop, stopped):
    entry = new_loop(max_iterations=0).remediate(ECLIPSE).review_id

    def person(job):
        if "well-lit" in job.prompt:
            ReviewQueue().decide(entry, Decision.RETRY, "By day", prompt=MARA)
            return stopped and stop(job)
        return None

    with pytest.raises(KeyboardInterrupt) if stopped else nullcontext():
        new_loop(Recording(person), max_iterations=1).remediate(ECLIPSE, fresh=True)
    loop = new_loop()
    for _ in range(2):
        assert [it.note for it in loop.remediate(ECLIPSE).retried] == ["By day"]
    assert loop.renderer.prompts == [MARA]


def test_a_decision_made_while_other_shots_run_shows_in_the_results(new_loop):
    queue = ReviewQueue()
    (first,) = run_batch(new_loop(max_iterations=0), [ECLIPSE])
    loop = new_loop(
        Recording(lambda job: accept(queue, queue.get(first.review_id), 0, "") and None)
    )
    run_batch(loop, [GOOD])
    assert [it["decision"] for it in listed(loop)] == ["accepted", None]

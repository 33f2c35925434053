"""What a person decided on a shot stays, until a person takes it back."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from forge.assets import Shot, run_batch
from forge.assets.review import decisions
from forge.assets.review.decisions import accept
from forge.dashboard import views
from forge.dashboard.actions import review_arguments
from forge.remediation import Entry, ReviewQueue
from forge.watch.incident import Notice, State
from forge.watch.intake.store import Store
from tests.assets.studio import DRAWN, LORE, MARA, RUN, TOBIN, Recording, adding, shots

ECLIPSE = f"{MARA}, under an eclipse"
FINAL, ROUND = Path("out/final/dark.png"), Path("out/shots/dark/round-1")


@pytest.fixture
def run(forge):
    """A batch whose one shot, `dark`, waits for a person."""
    shutil.copy(LORE, "lore.md")
    shots(dark=ECLIPSE)

    def run(*more):
        return forge(*DRAWN, "--lore=lore.md", "--max-iterations=1", "--json", *more)

    assert run().code == 1
    return run


def edit_lore():
    Path("lore.md").write_text(LORE.read_text().replace("green", "grey"))


@pytest.mark.parametrize(
    ("change", "more", "flag"),
    [
        (edit_lore, [], "lore or the vision model has changed"),
        (lambda: shots(dark=MARA), [], "shot was edited"),
        (lambda: None, ["--fresh"], "started over"),
        (lambda: (ROUND / "attempt-0.png").unlink(), [], None),
        (lambda: shutil.rmtree(ROUND), [], None),
        (lambda: shutil.rmtree("out/shots"), [], ""),
        (lambda: FINAL.unlink(), [], None),
        (lambda: shutil.rmtree(".forge"), [], None),
        (lambda: next(Path(".forge/review").glob("dark*")).write_text("{"), [], None),
    ],
)
def test_an_accepted_picture_stays(forge, run, change, more, flag):
    forge("review", "accept", "dark", "--attempt=1", "--note=Moody")
    chosen = FINAL.read_bytes()
    change()
    for _ in range(2):
        (result,) = (ran := run(*more)).json
        assert (ran.code, result["decision"], result["accepted_attempt"]) == (0, "accepted", 1)
        assert (FINAL.read_bytes(), result["note"]) == (chosen, "Moody")
        assert not result["flags"] if flag is None else flag in ran.err
    assert not Path("out/shots/dark/round-2").exists()


def test_a_person_takes_it_back_and_a_retouched_picture_is_kept(forge, run):
    forge("review", "accept", "dark")
    shutil.copy(retouched := Path("out/shots/dark/round-1/attempt-0.preview.jpg"), FINAL)
    edit_lore()
    assert "review reopen" in run().err and FINAL.read_bytes() == retouched.read_bytes()
    assert forge("review", "reopen", "dark").code == 0 and not FINAL.exists()
    assert Path("out/shots/dark/accepted-1.jpg").read_bytes() == retouched.read_bytes()
    assert (run().code, len(ReviewQueue().entries())) == (1, 1)
    assert "nothing to undo" in forge("review", "reopen", "dark").err


def test_a_dismissal_outlasts_new_lore_but_not_a_new_prompt(forge, run):
    forge("review", "dismiss", "dark")
    edit_lore()
    assert run().json[0]["decision"] == "dismissed"
    shots(dark=TOBIN)
    assert run().json[0]["status"] == "passed"


def test_a_decision_made_while_the_next_round_runs_holds(new_loop):
    shot, queue = Shot("dark", ECLIPSE), ReviewQueue()
    first = new_loop(max_iterations=0).remediate(shot)

    def person(job):
        accept(queue, queue.get(first.review_id), 0, "")

    result = new_loop(Recording(person), max_iterations=0).remediate(Shot("dark", MARA))
    assert Path(result.final).read_bytes() == Path(first.attempts[0].image).read_bytes()


@pytest.mark.parametrize("action", ["accept", "retry", "dismiss"])
def test_a_stale_page_decides_nothing_on_what_it_never_showed(forge, run, action):
    (seen,) = re.findall(r'name="seen" value="(\w+)"', views.review({}))
    assert f"--seen {seen}" in forge("review", "show", "dark").out
    run("--fresh")
    words = review_arguments(ReviewQueue().entries()[0], {"action": action, "seen": seen})
    assert "since you saw it" in forge(*words).err
    assert not FINAL.exists() and ReviewQueue().entries()


def test_a_retry_is_judged_by_whoever_it_names(forge):
    Path("shots.json").write_text(
        '{"shot_id": "dark", "prompt": "An eclipse", "characters": "Tobin", "overrides": "cloak"}'
    )
    forge(*DRAWN)
    assert "must hold words" in forge("review", "retry", "dark", "--prompt", " ").err
    forge("review", "retry", "dark", "--prompt", MARA)
    for _ in range(2):
        (result,) = forge(*DRAWN, "--json").json
        assert [it["prompt"] for it in result["attempts"]] == [MARA]


def test_a_retry_keeps_its_note_and_the_attempts_before_it(forge, run, configure):
    forge(
        "review", "retry", "dark", "--prompt", f"{TOBIN}, under an eclipse", "--note", "Try <him>"
    )
    server = configure(model=adding("a lantern"))
    (result,) = run("--max-iterations=2").json
    assert [(len(it["attempts"]), it["note"]) for it in result["retried"]] == [(2, "Try <him>")]
    assert "A person's note: Try <him>" in server.requests[-1].text
    assert "Before a retry, attempt 1" in forge("review", "show", "dark").out
    forge("review", "accept", "dark", "--attempt=2")
    page = views.review_entry({}, result["review_id"])
    assert str(Path("out").resolve()) in page and views.picture(result["review_id"], 4)
    for html in (page, Path("out/contact-sheet.html").read_text()):
        figures = html.split("<figure")[1:]
        assert [">accepted<" in it for it in figures] == [False] * 4 + [True]
        assert "<del>Mara </del><mark>Tobin </mark>" in figures[2] and "Mara" not in figures[3]
        assert "Try &lt;him&gt;" in html


def test_the_demos_advice_works_as_typed_and_a_second_run_keeps_a_decision(forge):
    def follow(advice, pattern):
        return forge(*shlex.split(re.search(rf"forge ({pattern})", advice)[1]))

    assert "eclipse" in follow(forge("assets", "demo").out, "review list").out
    shown = follow(Path("forge-demo/contact-sheet.html").read_text(), r"review show [\w-]+").out
    retried = follow(shown, r"review retry \S+").out
    assert forge(*shlex.split(re.search(r"`forge (.*)`", retried)[1])).code == 0
    shown = follow(Path("forge-demo/contact-sheet.html").read_text(), r"review show [\w-]+").out
    assert "Before a retry" in shown and follow(shown, "review accept .*").code == 0
    forge("assets", "demo")
    assert Path("forge-demo/final/eclipse.png").exists()


def test_an_edit_of_the_shot_beats_the_prompt_of_a_retry_that_still_waits(forge, run):
    forge("review", "retry", "dark", "--prompt", MARA, "--note", "By day.")
    shots(dark=TOBIN)
    for _ in range(2):
        (result,) = run().json
        assert [it["prompt"] for it in result["attempts"]] == [TOBIN]
    assert re.match(f"By day.*{MARA}.*gave way", result["retried"][0]["note"])


def test_a_new_seed_leaves_a_retry_its_prompt(forge, run):
    forge("review", "retry", "dark", "--prompt", MARA)
    Path("shots.json").write_text(json.dumps([{"shot_id": "dark", "prompt": ECLIPSE, "seed": 5}]))
    assert run().json[0]["attempts"][0]["prompt"] == MARA


def test_with_no_renderer_a_new_prompt_does_not_answer_for_a_failed_picture(forge, run):
    forge("review", "retry", "dark", "--prompt", MARA)
    ran = forge(*RUN, "--audit-only", "--json")
    assert (ran.code, ran.json[0]["decision"]) == (1, "retry") and "with a renderer" in ran.err
    assert forge("review", "reopen", "dark").code == 0
    assert "had no renderer" in forge("review", "retry", "dark", "--prompt", TOBIN).out
    assert run().json[0]["attempts"][0]["prompt"] == TOBIN and FINAL.exists()


def test_nor_does_an_edited_prompt(forge, run):
    shots(dark=MARA)
    ran = forge(*RUN, "--audit-only", "--json")
    assert ran.code == 1 and "no picture yet" in ran.json[0]["doubt"]
    assert run().code == 0 and FINAL.exists() and not ReviewQueue().entries()


@pytest.mark.parametrize(
    ("verb", "state"), [("accept", "accepted"), ("dismiss", "dismissed"), ("retry", "sent back")]
)
def test_a_decided_shot_does_not_read_as_waiting_even_if_decided_during_the_run(forge, verb, state):
    shots(dark=ECLIPSE, later=MARA)
    Path("render.py").write_text(
        f"""
import json, subprocess, sys
from forge.assets.renderers.sketch import draw
job = json.load(sys.stdin)
if job["shot_id"] == "later":
    subprocess.run([sys.executable, "-m", "forge", "review", "{verb}", "dark"], check=True)
draw(job["prompt"], job["seed"])[0].save(job["output"])
"""
    )
    program = shlex.join([sys.executable, "render.py"])
    ran = forge(*RUN, "--renderer-cmd", program, "--jobs=1", "--max-iterations=0")
    assert f"0 unresolved, 1 {state}." in ran.out
    assert "needs_human_review" not in ran.out and "Waiting" not in ran.out
    assert json.loads(Path("out/results.json").read_text())[0]["decision"].startswith(verb)
    sheet = Path("out/contact-sheet.html").read_text()
    assert f"{state} by a person" in sheet and "needs human review" not in sheet
    assert "<strong>0</strong><span>left for a person" in sheet


def test_a_decision_made_as_the_results_are_written_is_in_them(new_loop, monkeypatch):
    queue, write = ReviewQueue(), decisions.write_results

    def late(*given):
        write(*given)
        accept(queue, queue.entries()[0], 0, "")

    monkeypatch.setattr("forge.assets.batch.write_results", late)
    (result,) = run_batch(loop := new_loop(max_iterations=0), [Shot("dark", ECLIPSE)])
    (listed,) = json.loads((loop.out / "results.json").read_text())
    assert result.decision == listed["decision"] == "accepted"


def test_a_retry_of_a_removed_shot_promises_no_render(forge, run):
    shots(other=MARA)
    run()
    assert "last list did not have this shot" in forge("review", "retry", "dark").out
    assert "dark was sent back for a retry, but is not in this list" in run().err
    forge("review", "reopen", "dark")
    shutil.rmtree("out/shots/dark")
    refused = forge("review", "retry", "dark")
    assert refused.code == 2 and "no longer in" in refused.err and ReviewQueue().entries()


def test_an_incident_is_retried_only_if_a_watch_has_it(forge):
    ReviewQueue().add(Entry(id="incident-1", kind="incident", title="Slow", report=""))
    assert "review retry" not in forge("review", "show", "incident-1").out
    refused = forge("review", "retry", "incident-1")
    assert refused.code == 2 and "No `forge watch` has" in refused.err
    store = Store(Path(".forge/live/shop/incidents.sqlite"))
    store.receive([Notice({"alertname": "Slow"}, 1)])
    store.change(store.unfinished()[0], state=State.ESCALATED, review_id="incident-1")
    assert "takes it up" in forge("review", "retry", "incident-1").out

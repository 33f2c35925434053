"""What a person decided on a shot stays, until a person takes it back."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from forge.assets import Shot
from forge.assets.review.decisions import accept
from forge.dashboard import views
from forge.remediation import ReviewQueue
from tests.assets.studio import DRAWN, LORE, MARA, TOBIN, Recording, adding, shots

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
        accept(queue, queue.get(first.review_id), 0, "", None)

    result = new_loop(Recording(person), max_iterations=0).remediate(Shot("dark", MARA))
    assert Path(result.final).read_bytes() == Path(first.attempts[0].image).read_bytes()


def test_a_stale_page_cannot_accept_what_it_never_showed(forge, run):
    (seen,) = re.findall(r'name="seen" value="(\w+)"', views.review({}))
    assert f"--seen {seen}" in forge("review", "show", "dark").out
    run("--fresh")
    assert "since you saw it" in forge("review", "accept", "dark", "--seen", seen).err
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


def test_the_demos_advice_works_as_typed_and_a_second_run_keeps_a_decision(forge, monkeypatch):
    def follow(advice, pattern):
        setting, _, *words = shlex.split(re.search(rf"FORGE_HOME=\S+ forge {pattern}", advice)[0])
        with monkeypatch.context() as patch:
            patch.setenv(*setting.split("=", 1))
            return forge(*words)

    assert "eclipse" in follow(forge("assets", "demo").out, "review list").out
    shown = follow(Path("forge-demo/contact-sheet.html").read_text(), r"review show [\w-]+").out
    retried = follow(shown, r"review retry \S+").out
    assert forge(*shlex.split(re.search(r"`forge (.*)`", retried)[1])).code == 0
    shown = follow(Path("forge-demo/contact-sheet.html").read_text(), r"review show [\w-]+").out
    assert "Before a retry" in shown and follow(shown, "review accept .*").code == 0
    forge("assets", "demo")
    assert Path("forge-demo/final/eclipse.png").exists()

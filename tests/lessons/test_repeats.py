"""A likely repeat is noticed, and stays until somebody settles it."""

import shutil

import pytest

from benchmarks.repeats import measure
from forge import home
from forge.errors import BadInput
from forge.lessons import get_lesson, log_incident, update_lesson
from forge.lessons.merging.driver import merge_files
from forge.lessons.search import meaning

CAUSE = "QueuePool limit reached, because sessions leaked on every exception."


@pytest.fixture
def repeat():
    log_incident("pool", "Connection pool exhausted", root_cause=CAUSE)
    log_incident("api-503", "The API answers 503", root_cause=CAUSE)


def raised(forge):
    checks = {it["id"]: it for it in forge("check", "--json").json["checks"]}
    return [
        "api-503" in [it["incident_id"] for it in forge("list", "--due", "--json").json],
        "lessons-likely-repeat" in checks,
        "merge pool api-503" in forge("nag", "--now").out,
    ]


def test_it_stays_until_it_is_merged(forge, ledger, repeat):
    update_lesson("api-503", fix="Close them.")
    assert raised(forge) == [True] * 3 and forge("check").code == 0
    forge("merge", "pool", "api-503")
    assert raised(forge) == [False] * 3 and "may_repeat" not in ledger.read_text()
    assert get_lesson("pool").guard_due


def test_it_stays_until_it_is_said_to_be_different(forge, repeat):
    assert forge("update", "api-503", "--different").code == 0
    assert raised(forge) == [False] * 3 and get_lesson("api-503").seen_count == 1


def test_a_merge_with_a_third_lesson_leaves_the_question_open(forge, repeat):
    log_incident("third", "Something else", new=True)
    forge("merge", "third", "api-503")
    assert get_lesson("third").may_repeat == ("pool",)


@pytest.mark.parametrize("settler", [1, 2])
def test_a_branch_does_not_bring_it_back(ledger, repeat, settler):
    sides = [shutil.copy(ledger, ledger.with_name(name)) for name in ("base", "ours", "theirs")]
    update_lesson("api-503", different=True, file=sides[settler])
    log_incident("api-503", "Again", file=sides[3 - settler])
    merge_files(*sides)
    merged = get_lesson("api-503", file=sides[1])
    assert (merged.may_repeat, merged.seen_count) == ((), 2)


def test_with_no_download_words_still_match_and_it_is_tried_once(monkeypatch, tmp_path, capsys):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.delenv(meaning.CHOICE)
    monkeypatch.setattr(home, "cache", lambda: tmp_path / "cache")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    found = [log_incident(id, id, root_cause=CAUSE).similar for id in ("one", "two", "three")]
    assert found[1] == ("one",) and capsys.readouterr().err.count("by their words alone") == 1


def test_a_folder_that_holds_no_model_is_named(monkeypatch, tmp_path, repeat):
    monkeypatch.setenv(meaning.CHOICE, str(tmp_path))
    with pytest.raises(BadInput, match="FORGE_LESSONS_MODEL"):
        meaning.folder()
    assert log_incident("again", "Again", root_cause=CAUSE).similar


@pytest.mark.extended
def test_the_model_finds_a_repeat_that_shares_no_word(monkeypatch, tmp_path):
    def similar(file):
        said = {"root_cause": "Old logs were never deleted.", "fix": "Rotate them daily."}
        log_incident("disk-full", "The server ran out of disk space", **said, file=file)
        said = {"root_cause": "Logfiles piled up forever.", "fix": "Set up logrotate."}
        return log_incident("no-storage", "No storage left on the host", **said, file=file).similar

    assert similar(tmp_path / "words.md") == ()
    monkeypatch.delenv(meaning.CHOICE)
    meaning.download()
    assert similar(tmp_path / "meaning.md") == ("disk-full",)
    found, _, wrong, _ = measure("shop", tmp_path)["rewordings"]
    assert found >= 17 and wrong <= 2


@pytest.mark.parametrize(
    "cause", ["I fixed it.", "bug", "Fixed the parser and its tests", "No idea"]
)
def test_a_cause_that_gives_none_is_warned_of(forge, cause):
    assert "gives none" in forge("log", "--id", "a", "--title", "A", "--root-cause", cause).err
    assert "gives none" in (checked := forge("check")).out and checked.code == 0


@pytest.mark.parametrize(
    "cause", [CAUSE, "Expired certificate", "Fixed sleeps hid a race", "连接池耗尽"]
)
def test_a_cause_in_any_form_is_not(forge, cause):
    assert "Warning" not in forge("log", "--id", "a-1", "--title", "A", "--root-cause", cause).err


@pytest.mark.parametrize("id", ["ForkRace", "fork_race", "fork.race", "fork--race"])
def test_an_id_that_is_not_kebab_case_is_warned_of(forge, id):
    assert "as fork-race is" in forge("log", "--id", id, "--title", "A").err


def test_a_repository_keeps_its_own_ledger_whatever_the_home(forge, git, ledger, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(at_home := ledger.parent.with_name("home")))
    log_incident("of-a-run", "An alert fired")
    forge("init")
    for id in ("ours", "ours", "of-a-run"):
        forge("log", "--id", id, "--title", id)
    assert get_lesson("ours", file=ledger).seen_count == 2
    assert get_lesson("of-a-run", file=at_home / "LESSONS.md").seen_count == 2
    assert "FORGE_HOME has another" in forge("list").err

import pytest

from forge.lessons import log_incident
from tests.lessons.sample import LEDGER


@pytest.fixture(autouse=True)
def filled(ledger):
    ledger.write_text(LEDGER)
    log_incident("typo", "A typo", root_cause="The Straße table in src/geo/names.py (v1.*)")


def ids(ran):
    return [row["incident_id"] for row in ran.json]


def test_context_puts_what_is_due_first_with_its_prevention(forge):
    assert ids(forge("context", "--json")) == ["worker-fork-race", "export-drops-rows", "typo"]
    assert "Prevention: A test that forks two workers" in forge("context").out


@pytest.mark.parametrize("path", ["src/geo/names.py", "./src/geo", "{}/src/geo/names.py"])
def test_context_puts_lessons_about_a_path_first(forge, project, path):
    assert ids(forge("context", "--json", "--path", path.format(project)))[0] == "typo"


@pytest.mark.parametrize("limit", [0, 10, 60, 200, 600, 700])
def test_context_keeps_to_its_budget(forge, limit):
    for n in range(5):
        log_incident(f"more-{n}", "More", prevention="words " * 30)
    printed = forge("context", "--max-chars", limit).out
    assert len(printed) <= limit
    assert ("[worker-fork-race]" in printed) == (limit >= 60)


def test_context_exits_0_on_a_broken_ledger(forge, ledger):
    ledger.write_bytes(b"\xff")
    result = forge("context")
    assert (result.code, "line 1" in result.err) == (0, True)


@pytest.mark.parametrize(
    ("words", "found"),
    [
        (["STRASSE"], ["typo"]),
        (["(v1.*)"], ["typo"]),
        (["nightly", "socket"], ["worker-fork-race"]),
        (["short-export"], ["export-drops-rows"]),
        (["doctrine"], []),
    ],
)
def test_search_takes_plain_words(forge, words, found):
    assert ids(forge("search", *words, "--json")) == found


def test_show_and_list(forge):
    assert forge("show", "short-export", "--json").json["fix"] == "Close the file."
    assert forge("show", "nothing").code == 2
    assert ids(forge("list", "--due", "--json")) == ["worker-fork-race"]
    assert "(due)" in forge("list").out.splitlines()[1]

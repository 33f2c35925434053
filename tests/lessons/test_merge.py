import random
import re

import pytest

from forge.lessons import get_lesson, list_lessons, log_incident, update_lesson
from forge.lessons.merging.driver import merge_files
from forge.lessons.merging.entries import merge_lessons
from tests.lessons.sample import ENTRY, LEDGER

RACE = "worker-fork-race"


def test_merge_joins_counts_dates_and_notes(forge, ledger):
    log_incident("a", "A", date="2026-05-02", blast="low", doctrine="one", occurrence="k1")
    log_incident("b", "Bee", date="2026-05-01", blast="high (security)", doctrine="two", fix="F")
    log_incident("b", "Bee", date="2026-05-03", occurrence="k2", guard="t.py")
    appendix = "Old notes\n=========\n\nThese stay last.\n"
    ledger.write_text(f"{ledger.read_text()}\n### Links\n\nA hand note.\n\n# Appendix\n{appendix}")
    assert forge("merge", "a", "b").out == "a\n"
    (one,) = list_lessons()
    assert (one.seen_count, one.first_seen, one.last_seen) == (3, "2026-05-01", "2026-05-03")
    assert (one.blast_radius, one.guard, one.fix) == ("high (security)", "t.py", "F")
    assert (one.logged, len(one.recurrences)) == ("2026-05-02T00:00", 2)
    assert all(words in ledger.read_text() for words in ("A hand note.", "doctrine two", "Bee"))
    assert ledger.read_text().endswith(appendix)
    assert not log_incident("a", "A", occurrence="k2").counted
    assert (log_incident("b", "Bee").id, get_lesson("a").seen_count) == ("a", 4)
    assert forge("merge", "a", "b").code == 2


def test_free_text_under_an_underlined_heading_is_not_moved(ledger):
    log_incident("a", "A")
    log_incident("between", "X")
    log_incident("b", "B")
    ledger.write_text(f"{ledger.read_text()}\nOld notes\n---------\n\nThese stay last.\n")
    merge_lessons("a", "b")
    assert ledger.read_text().endswith(
        "### Recurrence\n\nOld notes\n---------\n\nThese stay last.\n"
    )


def test_a_duplicated_entry_is_reported_and_can_be_joined(forge, ledger):
    ledger.write_text(ENTRY + ENTRY.replace("ci-4411", "ci-5000"))
    assert f"merge {RACE} {RACE}" in forge("check").out
    forge("merge", RACE, RACE)
    assert [lesson.seen_count for lesson in list_lessons()] == [3]


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_two_branches_that_log_the_same_id_merge_to_the_true_total(forge, git, how):
    forge("init")
    log_incident("old", "Old", date="2026-05-01")
    git.commit()
    for branch in ("left", "right"):
        git("switch", "-qc", branch, "main")
        # The very same calls, in the same minute, are still two occurrences each.
        log_incident("old", "Old", date="2026-05-02T10:00")
        log_incident("fresh", "Fresh", date="2026-05-02T10:00")
        git.commit(branch)
    git(how, "left")
    assert {one.id: one.seen_count for one in list_lessons()} == {"old": 3, "fresh": 2}


def test_without_the_driver_keeping_both_sides_gives_the_true_total(git, ledger):
    log_incident("a", "A")
    git.commit()
    for branch in ("left", "right"):
        git("switch", "-qc", branch, "main")
        log_incident("a", "A")
        git.commit(branch)
    assert git("merge", "left", check=False) == 1
    ledger.write_text(re.sub(r"(?m)^[<=>]{7}.*\n", "", ledger.read_text()))
    assert get_lesson("a").seen_count == 3
    log_incident("a", "A")
    assert "seen_count:** 4" in ledger.read_text()


@pytest.fixture
def sides(project):
    paths = [project / name for name in ("base", "ours", "theirs")]
    for path in paths:
        path.write_text(LEDGER)
    return paths


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_each_side_keeps_its_edits(sides):
    base, ours, theirs = sides
    for path in (ours, theirs):
        log_incident(RACE, "T", occurrence="seen-by-both", file=path)
    update_lesson(RACE, root_cause="Our cause.", blast="low", file=ours)
    update_lesson(RACE, fix="Their fix.", title="Their title", doctrine="4.2", file=theirs)
    edit(theirs, "In the nightly build.", "In the nightly build, on ARM.")
    edit(theirs, "# Lessons\n", "# Team lessons\n")
    edit(theirs, "guard:** none", "guard:** none <!-- soon -->")
    log_incident("ours-only", "T", file=ours)
    theirs.write_text(theirs.read_text() + "\n# Appendix\n")
    assert merge_files(*sides) is None
    race = get_lesson(RACE, file=ours)
    assert (race.root_cause, race.fix, race.title) == ("Our cause.", "Their fix.", "Their title")
    assert (race.seen_count, race.doctrine, race.blast_radius) == (3, "4.2", "low")
    assert sorted(seen.note for seen in race.recurrences) == ["In the nightly build, on ARM.", "T"]
    merged = ours.read_text()
    assert all(words in merged for words in ("# Team lessons", "<!-- soon -->", "\n# Appendix\n"))
    assert len(list_lessons(file=ours)) == len(list_lessons(file=base)) + 1


@pytest.mark.parametrize(("day", "due"), [("2026-05-04", False), ("2026-05-06", True)])
@pytest.mark.parametrize("shipper", [1, 2])
def test_a_guard_from_one_side_is_judged_by_the_other_sides_dates(sides, shipper, day, due, guard):
    flags = {"guard": "t.py", "guard_status": "shipped", "date": "2026-05-05"}
    update_lesson(RACE, **flags, file=sides[shipper])
    log_incident(RACE, "T", date=day, file=sides[3 - shipper])
    merge_files(*sides)
    race = get_lesson(RACE, file=sides[1])
    assert (race.guard, race.seen_count, race.guard_due) == ("t.py", 3, due)


@pytest.mark.parametrize("joiner", [1, 2])
def test_an_id_merged_away_on_one_branch_is_not_reborn(sides, joiner):
    # lesson: merge-revives-absorbed-id
    log_incident("keeper", "T", file=sides[joiner])
    merge_lessons("keeper", RACE, file=sides[joiner])
    log_incident(RACE, "T", file=sides[3 - joiner])
    merge_files(*sides)
    race = get_lesson(RACE, file=sides[1])
    assert (race.id, race.seen_count, len(race.recurrences)) == ("keeper", 4, 3)


def test_free_text_at_the_end_keeps_its_missing_newline(sides):
    for path in sides:
        path.write_text(f"{LEDGER}\n# Appendix\nlast words")
    for path in sides[1:]:
        log_incident(RACE, "T", file=path)
    merge_files(*sides)
    assert sides[1].read_text().endswith("\n\n# Appendix\nlast words")


def test_a_clash_in_free_text_is_left_for_a_person(sides):
    edit(sides[1], "# Lessons", "# Ours")
    edit(sides[2], "# Lessons", "# Theirs")
    assert "free text" in merge_files(*sides)
    assert "<<<<<<< ours\n# Ours\n=======\n# Theirs\n" in sides[1].read_text()


def test_an_unreadable_side_is_never_a_clean_merge(sides):
    sides[2].write_bytes(LEDGER.encode() + b"\xff")
    assert "not UTF-8" in merge_files(*sides)
    assert sides[1].read_bytes().endswith(b"\xff")


@pytest.mark.parametrize("seed", range(60))
def test_any_two_histories_merge_to_the_true_totals(sides, seed):
    rng = random.Random(seed)
    base, ours, theirs = sides
    legacy = rng.choice([b"", b"\xef\xbb\xbfOld\r\n\r\nnotes", b"# Old\n\n\n\n"])
    totals = dict.fromkeys("abcd", 0)

    def live(path):
        for _ in range(rng.randrange(6)):
            id, day = rng.choice("abcd"), f"2026-05-0{rng.randrange(1, 4)}"
            status = rng.choice([None, None, "shipped", "proposed"])
            log_incident(id, "T", date=day, fix=rng.choice("xy"), guard_status=status, file=path)
            totals[id] += 1

    base.write_bytes(legacy)
    live(base)
    for path in (ours, theirs):
        path.write_bytes(base.read_bytes())
        live(path)
    joiner = rng.choice([ours, theirs])
    if seed % 2 and {"a", "b"} <= {lesson.id for lesson in list_lessons(file=joiner)}:
        merge_lessons("a", "b", file=joiner)
        totals["a"] += totals.pop("b")
    assert merge_files(*sides) is None
    merged = list_lessons(file=ours)
    assert sorted((one.id, one.seen_count) for one in merged) == [t for t in totals.items() if t[1]]
    assert all(len(one.recurrences) == one.seen_count - 1 for one in merged)
    assert ours.read_bytes().startswith(legacy)

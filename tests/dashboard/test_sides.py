"""Each sentence comes from the comparison itself, so that a new wording is noticed here."""

from collections import Counter

import pytest

from forge.behaviour.effects import Calls
from forge.behaviour.stored import Reading, losses
from forge.behaviour.written import Written
from forge.dashboard import sides
from forge.pages.text import marked
from forge.stack.databases.database import Contents
from tests.behaviour.test_answers import exchange, told


def read(sentence):
    found = sides.of(sentence)
    return found.asked, found.good, found.fix


@pytest.mark.parametrize(
    ("good", "fix", "expected"),
    [
        (({"a": "x: y is z"},), ({"a": 2},), ('"x: y is z"', "2")),
        (({"a": [1]},), ({},), ("[1]", "")),
        (([1, 2],), ([1],), ("2 items", "1 items, and lacks 2")),
        (({"no": 1}, 403), ({"a": "b"},), ('403 {"no": 1}', '200 {"a": "b"}')),
        (("<p>Ada</p>",), ("<p>Eve</p>",), ('"Ada"', '"Eve"')),
    ],
)
def test_answers(good, fix, expected):
    (sentence,) = told([exchange(*good)], [exchange(*fix)])
    assert read(sentence) == ("GET /a", *expected)


@pytest.mark.parametrize(
    ("rules", "rows", "expected"),
    [
        (["UNIQUE"], [(1, "k", None)], ('"a, b"', "null")),
        (["UNIQUE"], [], ('{"id": 1, "part": "k", "text": "a, b"}', "")),
        ([], [(1, "k", "a, b")], ("UNIQUE", "")),
    ],
)
def test_rows(rules, rows, expected):
    def reading(rules, rows):
        table = Contents(("id", "part", "text"), ("id", "part"), tuple(rules), tuple(rows), True)
        return Reading({"db: notes": table}, {})

    (found,) = losses(reading(["UNIQUE"], [(1, "k", "a, b")]), reading(rules, rows))
    assert read(found.text) == ("db: notes", *expected)


def test_new_rows_and_calls():
    good, fix = (Written({("db: orders", "cents"): [it]}) for it in (100, 1))
    assert read(next(good.differences(fix, "", 1)).text) == ("db: orders", "100", "1")
    good, fix = (Calls({"POST /pay at bank": [{}] * it}, Counter()) for it in (9, 2))
    assert read(next(good.differences(fix)).text) == ("POST /pay at bank", "9", "2")


def test_a_sentence_with_no_two_sides_stays_whole():
    assert sides.of("api.log now holds users' email") is None


def test_even_a_space_is_marked():
    assert marked('"Sea"', '"Sea "') == [
        [(False, '"Sea'), (False, '"')],
        [(False, '"Sea'), (True, " "), (False, '"')],
    ]

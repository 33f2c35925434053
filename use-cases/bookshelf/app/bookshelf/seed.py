"""The catalogue that a new database starts with."""

from collections.abc import Iterator
from itertools import product
from typing import Any

SUBJECTS = ("history", "science", "travel", "poetry", "cookery", "mystery")
FORMS = ("The", "A", "Beyond the", "Notes on the", "Return to the", "Under the")
QUALITIES = ("Silent", "Last", "Salt", "Winter", "Glass", "Long", "Hidden", "Iron", "Low", "Red")
THINGS = ("Sea", "Orchard", "Road", "Atlas", "Tower", "Garden", "River", "Clock", "Mill", "Star")


def books() -> Iterator[dict[str, Any]]:
    for number, words in enumerate(product(QUALITIES, THINGS, FORMS), 1):
        quality, thing, form = words
        yield {
            "id": number,
            "isbn": f"978{number * 7_654_321:010}",
            "title": f"{form} {quality} {thing}",
            "subject": SUBJECTS[(number + number // 6) % len(SUBJECTS)],
            "popularity": 1000 + number * 389 % 601,
        }

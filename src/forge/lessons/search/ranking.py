"""The one ranking of lessons, for search, repeats and context: SQLite's FTS5, in memory."""

import math
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import PurePosixPath

from forge.lessons.ledger.known import KnownLesson

# How alike a lesson must be, from 0 to 1. benchmarks/repeats.py shows what they give.
REPEAT, FAILURE = 0.21, 0.14
FEW = 3
LONGEST_PATH = 1024

_COMMON = """a about after again all also an and any are as at be because been before being both but
by can cause could did do does each every for from had has have how if in instead into is it its
itself just more most n never no none not now of off on once one only or other our out over own s
same should since so some still t tbd than that the their them then there these they this those
through to too two under until up us use used uses using was we were what when where which while
who will with without would you add added make made fix fixed error failed low medium
proposed shipped occurrence py js ts tsx go md"""
_STOP = frozenset(_COMMON.split())
# They say nothing of what a file is for.
_ANY_PROJECT = {"src", "lib", "app", "main", "index", "init", "test", "tests", "pkg", "internal"}
_WORD = re.compile(r"[^\W_]+")
# Scripts without spaces between words are compared by character.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_PATH = re.compile(r"[\w@./-]+")

_TABLES = """
create virtual table lessons using fts5(title, text, content='', tokenize=porter);
create virtual table stems using fts5vocab(lessons, row);
create virtual table one using fts5(text, tokenize=porter);
create virtual table one_stems using fts5vocab(one, row);
"""


class Ranking:
    def __init__(self, known: Sequence[KnownLesson]) -> None:
        self.known = known
        self._rarities: dict[str, float] = {}
        self._db = sqlite3.connect(":memory:")
        self._db.executescript(_TABLES)
        self._db.executemany(
            "insert into lessons(rowid, title, text) values (?, ?, ?)",
            ((n, _spaced(f"{it.id} {it.title}"), _spaced(it.text)) for n, it in enumerate(known)),
        )

    def __del__(self) -> None:
        self._db.close()

    def search(self, words: Sequence[str]) -> list[KnownLesson]:
        """Those that hold every word, as it is or in another form (`lock`, `locked`)."""
        texts = [f"{it.id} {it.text}".casefold() for it in self.known]
        found = set(range(len(texts)))
        for word in words:
            forms = self._holding(word) if word.isalpha() else set()
            found = {n for n in found if n in forms or word.casefold() in texts[n]}
        return [self.known[n] for n in self._best(found, _words(" ".join(words)))]

    def closest(self, text: str) -> list[KnownLesson]:
        return [self.known[n] for n in self._ranked(_words(text))[:FEW]]

    def alike(self, text: str, least: float) -> list[KnownLesson]:
        """The best few that share enough of the text's words, by the cosine of their weights.

        FTS5's own score only orders them. It is no measure: in a ledger of one, it is always 0.
        """
        ours, cosines = self._weights(text), {}
        for n in self._ranked(_words(text))[:10]:
            theirs = self._weights(self.known[n].text)
            shared = ours.keys() & theirs.keys()
            # One word in common is chance, and two count for half.
            trust = min(len(shared) - 1, 2) / 2
            cosines[n] = trust * sum(ours[stem] * theirs[stem] for stem in shared)
        best = sorted(cosines, key=cosines.__getitem__, reverse=True)[:FEW]
        return [self.known[n] for n in best if cosines[n] >= least]

    def about(self, paths: Iterable[str]) -> list[KnownLesson]:
        """Those that name a path, then its folder or a file beside it, then what it is called."""
        given = [PurePosixPath(it.casefold()) for it in paths if len(it) <= LONGEST_PATH]
        given = [it for it in dict.fromkeys(given) if it.name]
        said = " ".join(str(it.with_suffix("")) for it in given)
        # A lesson that names any of a path holds one of its words.
        holders = set[int]().union(*map(self._holding, set(_WORD.findall(said))))
        places = _Places(map(str, given))
        nearness = {n: places.nearness(self.known[n].text) for n in holders}
        titled = cache(lambda word: self._holding(word, "title"))
        names = {name for it in given for name in (it.stem, it.parent.name)}
        for own in {frozenset(_words(name)) - _ANY_PROJECT for name in names} - {frozenset()}:
            for n in set.intersection(*sorted(map(titled, own), key=len)):
                nearness[n] = nearness.get(n) or 1
        ranked = self._best({n for n, near in nearness.items() if near}, _words(said))
        return [self.known[n] for n in sorted(ranked, key=nearness.__getitem__, reverse=True)]

    def _weights(self, text: str) -> dict[str, float]:
        """By stem: more for one that the text repeats, and less for one that many lessons hold."""
        self._db.execute("replace into one(rowid, text) values (1, ?)", [" ".join(_tokens(text))])
        weights = {
            stem: math.sqrt(min(count, 4)) * self._rarity(stem)
            for stem, count in self._db.execute("select term, cnt from one_stems").fetchall()
        }
        length = math.hypot(*weights.values())
        return {stem: weight / length for stem, weight in weights.items()}

    def _rarity(self, stem: str) -> float:
        if stem not in self._rarities:
            (holders,) = self._db.execute(
                "select doc from stems where term = ?", [stem]
            ).fetchone() or [1]
            # A few lessons say little of which words are common.
            self._rarities[stem] = 1 - math.log(holders, len(self.known) + 20)
        return self._rarities[stem]

    def _best(self, found: set[int], words: Sequence[str]) -> list[int]:
        order = dict.fromkeys([*self._ranked(words), *sorted(found)]) if found else {}
        return [n for n in order if n in found]

    def _ranked(self, words: Sequence[str]) -> list[int]:
        query = "select rowid from lessons(?) order by bm25(lessons), rowid"
        either = " OR ".join(f'"{word}"' for word in words)
        return [n for (n,) in self._db.execute(query, [either])] if words else []

    def _holding(self, word: str, columns: str = "title text") -> set[int]:
        rows = self._db.execute(
            "select rowid from lessons(?)", [f'{{{columns}}}: "{_spaced(word)}"']
        )
        return {n for (n,) in rows}


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text.casefold())


def _tokens(text: str) -> list[str]:
    """Each is letters and digits alone, so FTS5 reads no syntax in it."""
    words = _WORD.findall(_spaced(text).casefold())
    return [word for word in words if word not in _STOP and not word[0].isdigit()]


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(_tokens(text)))[:300]


class _Places:
    """Some paths, kept so that a lesson is read once, however many they are."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = set(paths)
        self._ends = {end for it in self._paths for end in _ends(it)}
        self._above = {it for path in self._paths for it in _folders(path)} - _ANY_PROJECT
        self._beside = {end.rpartition("/")[0] for end in self._ends} - _ANY_PROJECT - {""}

    def nearness(self, text: str) -> int:
        """3: it names a path, or something in one. 2: a folder above one, or a file beside one."""
        near = 0
        for written in set(_PATH.findall(text.casefold())):
            it = written[:LONGEST_PATH].rstrip("@.-").removeprefix("./").rstrip("/")
            if it in self._ends:
                return 3
            if "/" in written:
                if not self._paths.isdisjoint(_folders(it)):
                    return 3
                if it in self._above or it.rpartition("/")[0] in self._beside:
                    near = 2
        return near


def _folders(path: str) -> Iterator[str]:
    return (path[: slash.start()] for slash in re.finditer("/", path))


def _ends(path: str) -> list[str]:
    return [path, *(path[slash.end() :] for slash in re.finditer("/", path))]

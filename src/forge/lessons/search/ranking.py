"""The one ranking of lessons, for search, repeats and context: SQLite's FTS5, in memory."""

import math
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from operator import attrgetter
from pathlib import Path, PurePosixPath

from forge.lessons.ledger.known import KnownLesson
from forge.lessons.search import meaning
from forge.lessons.search.words import WORD, gist, is_latin, parted, spaced, tokens

# How alike a lesson must be, by its words alone and with its meaning. benchmarks/repeats.py shows
# what they give.
REPEAT, REPEAT_MEANT = 0.19, 0.42
FAILURE, FAILURE_MEANT = 0.07, 0.62
CANDIDATES = 40
FEW = 3
LONGEST_PATH = 1024

# They say nothing of what a file is for.
_ANY_PROJECT = {"src", "lib", "app", "main", "index", "init", "test", "tests", "pkg", "internal"}
_ANY_FAILURE = re.compile(
    r"\b(?:tests?|run|line|file|traceback|recent|call|last|exit|code|status|fail|assert\w*|got|want"
    r"|expected|found|passed|ok|npm|err|python|pytest|return|self|info|warning|site-packages|lib"
    r"|usr|venv|home|src|app|output|process)\b",
    re.I,
)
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
            ((n, spaced(f"{it.id} {it.title}"), spaced(it.text)) for n, it in enumerate(known)),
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

    def explaining(self, output: str, model: Path | None) -> list[KnownLesson]:
        """The best few that say what a failed command printed."""
        words = _ANY_FAILURE.sub("", output)
        picked = self._candidates(words, 10)
        if not (is_latin(output) and model):
            return _few(picked, self._cosines(words, picked), FAILURE)
        # One word in common is enough where the meaning agrees. With none, no model is loaded.
        worded = zip(self._cosines(words, picked, sure=1), picked, strict=True)
        if not (near := sorted((it for it in worded if it[0]), key=lambda it: -it[0])[:5]):
            return []
        meant = meaning.cosines(model, output, (gist(it.said) for _, it in near))
        scores = [a + 2 * b for a, (b, _) in zip(meant, near, strict=True)]
        return _few([it for _, it in near], scores, FAILURE_MEANT)

    def repeated_by(self, new: KnownLesson, model: Path | None) -> list[KnownLesson]:
        """The best few that say much the same as a new lesson, in words or in meaning."""
        picked = self._candidates(text := gist(new.said), CANDIDATES)
        worded = self._cosines(text, picked)
        # To the model, all text in another script means the same.
        if not (picked and is_latin(text) and model):
            return _few(picked, worded, REPEAT)
        ours, *theirs = (" ".join(tokens(gist(it.said))) for it in (new, *picked))
        whole = meaning.cosines(model, ours, theirs)
        scores = [0.6 * a + 0.15 * b for a, b in zip(whole, worded, strict=True)]
        # Two failures of one part sound alike. The cause and the remedy tell them apart.
        for part in (attrgetter("cause"), attrgetter("remedy")):
            ours, *theirs = (gist(part(it)) for it in (new, *picked))
            for n, it in enumerate(meaning.cosines(model, ours, theirs) if ours else whole):
                scores[n] += 0.2 * (it if theirs[n] else whole[n])
        # The more lessons come close, the less it means that one does.
        crowd = sum(sorted(scores)[-3:-1]) / 2
        return _few(picked, scores, REPEAT_MEANT + (min(max(crowd, 0.28), 0.55) - 0.28) / 2)

    def _candidates(self, text: str, count: int) -> list[KnownLesson]:
        """FTS5's score only orders them. It is no measure: in a ledger of one, it is always 0."""
        newest = reversed(range(len(self.known)))
        ranked = dict.fromkeys([*self._ranked(_words(parted(text))), *newest])
        return [self.known[n] for n in islice(ranked, count)]

    def _cosines(self, text: str, lessons: Sequence[KnownLesson], sure: int = 3) -> list[float]:
        """Of their words' weights. It counts in full from `sure` words in common: one is chance."""
        ours, cosines = self._weights(text), []
        for theirs in (self._weights(gist(it.said)) for it in lessons):
            shared = ours.keys() & theirs.keys()
            trust = 1 if len(shared) >= sure else 0.5 * (len(shared) > 1)
            cosines.append(trust * sum(ours[stem] * theirs[stem] for stem in shared))
        return cosines

    def about(self, paths: Iterable[str]) -> list[KnownLesson]:
        """Those that name a path, then its folder or a file beside it, then what it is called."""
        given = [PurePosixPath(it.casefold()) for it in paths if len(it) <= LONGEST_PATH]
        given = [it for it in dict.fromkeys(given) if it.name]
        said = " ".join(str(it.with_suffix("")) for it in given)
        # A lesson that names any of a path holds one of its words.
        holders = set[int]().union(*map(self._holding, set(WORD.findall(said))))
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
        self._db.execute(
            "replace into one(rowid, text) values (1, ?)", [" ".join(tokens(parted(text)))]
        )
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
            "select rowid from lessons(?)", [f'{{{columns}}}: "{spaced(word)}"']
        )
        return {n for (n,) in rows}


def _few(lessons: Sequence[KnownLesson], scores: list[float], least: float) -> list[KnownLesson]:
    best = sorted(zip(scores, lessons, strict=True), key=lambda it: -it[0])[:FEW]
    return [lesson for score, lesson in best if score >= least]


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(tokens(text)))[:300]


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

"""The probes that are made from one request: other logins, other ids, and odd values."""

import copy
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from forge.behaviour.content import Place, fields_of, leaves, named, value_of, with_fields
from forge.behaviour.exchange import CREDENTIAL, Answer, Oddness, Probe, Request
from forge.behaviour.probing.routes import Routes

MOST_FIELDS, MOST_DECIDED = 12, 40
LOGIN, STRANGER = "login", "another user's"
HUGE = 2**31 + 7
UNUSUAL = ' Ünï 語 <b>"it\'s"</b> 100%_ & '
# A service may take a journey's client for a robot, and do less for it.
BROWSER = {
    "accept": "text/html,*/*;q=0.8",
    "user-agent": "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
}
UNUSUAL_END = "/A%20b/é?c=d&E=%2F#f"
NO_LATIN = "今日は雨でした。Дождь 🙂"
UNSIGNED = "eyJhbGciOiJub25lIiwidHlwIjoiSldUIn0"
JWT = re.compile(r"eyJ[\w-]++\.(eyJ[\w-]++)\.[\w-]*+")
NUMBER = re.compile(r"(?<=[/=,])[0-9]{1,18}(?=$|[/.&?,])")
PAGING = {"page": 2, "offset": 3, "skip": 3, "limit": 3, "per_page": 3, "size": 3}
LEFT_OUT: Any = ...
USUAL, WRONG, NONSENSE = Oddness
# A description, the value, and how odd it is.
Change = tuple[str, Any, Oddness]


class Variants:
    def __init__(self, routes: Routes, words: frozenset[str]) -> None:
        self._routes, self._words = routes, words
        # By a credential's or a field's name: the values that it has had.
        self.seen: dict[str, dict[Any, None]] = {}
        self._repeated: set[str] = set()
        # The numbers and flags in answers, by name, each with a value that a user might wish for.
        self._decided: dict[str, Any] = {}

    def learn(self, request: Request, answer: Answer) -> None:
        if "json" in answer.headers.get("content-type", ""):
            for place, it in islice(leaves(value_of(answer.body, answer.headers)), MOST_DECIDED):
                if isinstance(it, int | float) and place and isinstance(name := place[-1], str):
                    self._decided.setdefault(name, not it if isinstance(it, bool) else 1)
        fields = ((named(place), it) for place, it in leaves(fields_of(request) or {}))
        for name, value in (*request.credentials.items(), *_query(request).items(), *fields):
            if value in self.seen.setdefault(name, {}):
                self._repeated.add(name)
            self.seen[name][value] = None

    def of(self, request: Request) -> list[Probe]:
        found = [*self._logins(request), *self._paths(request), *self._queries(request)]
        found += self._bodies(request)
        return [it for it in found if it.request != request]

    def _logins(self, request: Request) -> Iterator[Probe]:
        own, headers = request.credentials, request.headers
        if own:
            rest = {name: it for name, it in headers.items() if name not in own}
            yield Probe(request._replace(headers=rest), f"no {LOGIN}", WRONG)
        if not request.writes and headers.get("user-agent") != BROWSER["user-agent"]:
            yield Probe(request._replace(headers={**headers, **BROWSER}), "a browser's headers")
        if own and not request.writes:
            sent = request._replace(headers={**headers, "origin": "https://elsewhere.example"})
            yield Probe(sent, "another site as its origin")
        for name, value in own.items():
            for how, changed in _wrong_logins(value, [*self.seen.get(name, ())]):
                sent = request._replace(headers={**headers, name: changed})
                yield Probe(sent, f"{how} {LOGIN} in {name}", WRONG)

    def _paths(self, request: Request) -> Iterator[Probe]:
        parts, query = request.path.split("/"), request.target[len(request.path) :]
        for at, others in self._routes.parameters(request.path):
            stem, suffix = re.fullmatch(r"(.*?)(\.[a-z]{2,4})?", parts[at]).groups("")  # type: ignore[union-attr]
            others = [it.removesuffix(suffix) for it in others]
            for how, value, odd in _other_ids(stem, others):
                changed = [*parts[:at], quote(str(value), safe="%") + suffix, *parts[at + 1 :]]
                sent = request._replace(target="/".join(changed) + query)
                yield Probe(sent, f"{how} for part {at} of the path", odd)
            if at == len(parts) - 1 and not request.writes:
                for ending in sorted(self._words - PAGING.keys()):
                    sent = request._replace(target=request.path + ending + query)
                    yield Probe(sent, f"{ending} after the path", WRONG)

    def _queries(self, request: Request) -> Iterator[Probe]:
        query = _query(request)

        def changed(name: str, value: Any) -> Request:
            pairs = {key: it for key, it in {**query, name: value}.items() if it is not LEFT_OUT}
            return request._replace(target=f"{request.path}?{urlencode(pairs)}".rstrip("?"))

        for name, value in islice(query.items(), MOST_FIELDS):
            for how, other, odd in self._changes(name, value, typed=False):
                yield Probe(changed(name, other), f"{how} for {name}", odd)
        for name in sorted((PAGING.keys() & self._words) - query.keys()) * (not request.writes):
            yield Probe(changed(name, PAGING[name]), f"{name}={PAGING[name]}")

    def _bodies(self, request: Request) -> Iterator[Probe]:
        if not (fields := fields_of(request)):
            return
        typed = request.body.lstrip()[:1] in b"{["
        if first := next((at for at, _ in leaves(fields) if at and isinstance(at[-1], str)), None):
            own = self.apart(fields, variant := "fields that the service decides")
            sent = {at[-1] for at, _ in leaves(fields)}
            for name in sorted(self._decided.keys() - sent - {"id"})[:MOST_DECIDED]:
                own = replaced(own, (*first[:-1], name), self._decided[name])
            yield Probe(with_fields(request, own), variant, WRONG)
        for place, value in islice(leaves(fields), MOST_FIELDS):
            for how, other, odd in self._changes(named(place), value, typed) if place else ():
                own = self.apart(fields, variant := f"{how} for {named(place)}")
                yield Probe(with_fields(request, replaced(own, place, other)), variant, odd)

    def apart(self, fields: Any, variant: str) -> Any:
        """A title or an address that no two users gave may have to be unique."""
        mark = zlib.crc32(variant.encode())
        for place, value in islice(leaves(fields), MOST_FIELDS):
            name = named(place)
            unique = name not in self._repeated and len(self.seen.get(name, ())) > 1
            if unique and isinstance(value, str) and re.search(r"\w[ @]\w", value):
                fields = replaced(fields, place, f"{value[0]}{mark:x}{value[1:]}")
        return fields

    def _changes(self, name: str, value: Any, typed: bool) -> Iterator[Change]:
        seen = [*self.seen.get(name, ())]
        if CREDENTIAL.match(name) and isinstance(value, str):
            yield f"no {LOGIN}", LEFT_OUT, WRONG
            yield from ((f"{how} {LOGIN}", it, WRONG) for how, it in _wrong_logins(value, seen))
            return
        yield "nothing", LEFT_OUT, WRONG
        if isinstance(value, bool):
            yield "the opposite", not value, WRONG
        elif (number := _number(value)) is not None:
            known = [it for it in map(_number, seen) if it is not None] or [number]
            for how, it, odd in _other_numbers(min(known), max(known)):
                yield how, it if isinstance(value, int | float) else str(it), odd
            yield "text", "many", NONSENSE
        elif isinstance(value, str):
            if re.fullmatch(r"[0-9]{1,9}(,[0-9]{1,9})+", value):
                ids = value.split(",")
                yield "other ids", ",".join(str(int(it) + 1) for it in ids), WRONG
                mixed = (str(int(it) + 2 * (at % 2)) for at, it in enumerate(ids[::-1], 1))
                yield "new ids among the known", ",".join(mixed), WRONG
            yield "other case", value.swapcase(), USUAL
            if "://" in value:
                yield "an unusual address", value + UNUSUAL_END, USUAL
            yield "unusual text", UNUSUAL + value, USUAL
            yield "a long text", value + " and so on" * 30 + "\nA second line", USUAL
            if " " in value:
                yield "no Latin letter", NO_LATIN, USUAL
            elif value:
                yield "one letter off", _one_letter_off(value, len(value) - 1), WRONG
            yield "an empty text", "", NONSENSE
            yield "a condition in SQL", "' OR '1'='1", NONSENSE
            yield "a very long text", value + "x" * 6000, NONSENSE
            yield from [("a number", 7, NONSENSE)] * typed
        yield from [("null", None, NONSENSE)] * typed


def _wrong_logins(value: str, seen: Sequence[Any]) -> Iterator[tuple[str, str]]:
    yield "an empty", ""
    # In each cookie. Not at the very end, where base64 has bits to spare.
    yield (
        "a forged",
        "; ".join(_one_letter_off(it, max(len(it) - 4, 0)) for it in value.split("; ")),
    )
    if JWT.search(value):
        yield "an unsigned", JWT.sub(rf"{UNSIGNED}.\1.", value)
    if others := [it for it in seen if it != value and isinstance(it, str)]:
        yield STRANGER, others[0]


def _one_letter_off(text: str, at: int) -> str:
    return text[:at] + ("1" if text[at : at + 1] == "0" else "0") + text[at + 1 :]


def _other_ids(own: str, seen: Sequence[str]) -> Iterator[Change]:
    if others := [it for it in seen if it != own]:
        yield "another's", others[0], WRONG
    if (number := _number(own)) is None:
        yield "an unknown id", _one_letter_off(own, len(own) - 1), WRONG
        yield "other case", own.swapcase(), WRONG
        return
    near = {"the first id": 1, "the id before": number - 1, "the next id": number + 1}
    near |= {"a middle id": number // 2, "an unknown id": 1000 * number + 999_983}
    yield from ((how, it, WRONG) for how, it in near.items())
    yield from ((str(it), it, NONSENSE) for it in (-1, 0, HUGE))


def _other_numbers(least: float, most: float) -> Iterator[Change]:
    yield "one more than any user gave", most + 1, WRONG
    yield "twice what any user gave", 2 * most, WRONG
    yield "one less than any user gave", least - 1, NONSENSE if least <= 1 else WRONG
    yield from ((str(it), it, NONSENSE) for it in (-1, 0, 1.5, HUGE))


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        return int(value) if re.fullmatch(r"0|-?[1-9][0-9]{,8}", value) else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _query(request: Request) -> Mapping[str, str]:
    return dict(parse_qsl(request.target.partition("?")[2], keep_blank_values=True))


def replaced(fields: Any, place: Place, value: Any) -> Any:
    holder = changed = copy.deepcopy(fields)
    for key in place[:-1]:
        holder = holder[key]
    if value is LEFT_OUT:
        del holder[place[-1]]
    else:
        holder[place[-1]] = value
    return changed


def shifted(request: Request, by: int) -> Request:
    """For ids that have not been asked for, and so are in no cache."""
    return request._replace(target=NUMBER.sub(lambda it: str(int(it[0]) + by), request.target))

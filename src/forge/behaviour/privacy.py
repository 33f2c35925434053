"""What a revision shows, in its answers and its logs, that few should see."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from forge.behaviour.content import fields_of, leaves, named, value_of
from forge.behaviour.difference import Difference, Kind, shown
from forge.behaviour.exchange import CREDENTIAL, Answer, Exchange, Request
from forge.behaviour.stored import Reading

# A shorter one may be found by chance.
SHORTEST_TEXT, SHORTEST_CREDENTIAL = 12, 8
MOST_SEARCHED = 200
SECRET = re.compile(r"(?i)passw|secret|(api|access|private)_?key|^token$")
TRACE = re.compile(rb"Traceback \(most recent call|\bat [^\n]{,200}\.[cm]?[jt]s:\d+:\d+")
PERSONAL = re.compile(r"(?i)(e_?-?mail|card|phone|iban)(_?(number|address))?$")
WORD = re.compile(r"[\w.@$:/+=-]{8,}")
# A status page may name a setting or two.
SETTINGS_SHOWN = 4
Login = frozenset[tuple[str, str]]


def logged_credentials(
    exchanges: Sequence[Exchange], logs: Mapping[str, str], stored: Reading
) -> set[tuple[str, str]]:
    """Each log, with the name of a credential or a personal detail whose value it holds."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for it in (it for it in exchanges if not it.probe.variant):
        fields = ((named(at), text) for at, text in leaves(fields_of(it.request)))
        for name, text in (*it.request.credentials.items(), *fields):
            if (CREDENTIAL.match(name) or PERSONAL.search(name)) and isinstance(text, str):
                # Without a scheme such as Bearer, or a cookie's name.
                parts = (re.sub(r"^[\w-]+[ =](?=[^=])", "", it) for it in text.split("; "))
                values[name] |= {it: None for it in parts if len(it) >= SHORTEST_CREDENTIAL}
    for value, name in _guarded(stored, SECRET).items():
        if len(value) >= SHORTEST_TEXT:
            values[name][value] = None
    return {
        (log, name)
        for log, text in logs.items()
        for name, own in values.items()
        if any(it in text for it in list(own)[:MOST_SEARCHED])
    }


def disclosures(exchanges: Sequence[Exchange]) -> dict[tuple[str, str], str]:
    """By route: what its answers show that few should, each with a request that it was shown to."""
    found = dict[tuple[str, str], str]()
    kinds = {(it.route, it.probe.variant, it.answer.status): it for it in exchanges}
    for it in kinds.values():
        answer = it.answer
        if TRACE.search(answer.body):
            found.setdefault((it.route, "a stack trace"), str(it.request))
        if "json" in answer.headers.get("content-type", "") and answer.accepts:
            own = leaves(value_of(answer.body, answer.headers))
            for name in {str(at[-1]) for at, text in own if at and text and isinstance(text, str)}:
                if SECRET.search(name) or PERSONAL.search(name):
                    found.setdefault((it.route, f"the field {name}"), str(it.request))
    return found


def exposures(
    new: Sequence[tuple[Request, Answer]],
    exchanges: Sequence[Exchange],
    settings: Collection[str],
    stored: Reading,
) -> Iterator[Difference]:
    """What a fix's new routes show anybody: its environment, or what is kept in private."""
    fields = (fields_of(it.request) for it in exchanges if it.wrote and it.request.credentials)
    texts = (it for own in fields for _, it in leaves(own) if isinstance(it, str))
    private = {it for it in texts if len(it) >= SHORTEST_TEXT}
    guarded = _guarded(stored, CREDENTIAL, PERSONAL)
    public = [
        it.answer.body for it in exchanges if it.answer.accepts and not it.request.credentials
    ]
    for request, answer in (it for it in new if it[1].accepts and not it[0].credentials):
        body = answer.body.decode(errors="replace")
        if len({"PATH", *settings} & set(re.findall(r"\w+", body))) >= SETTINGS_SHOWN:
            what = "the service's environment"
        elif any(it in body for it in private):
            what = "what users wrote"
        elif kept := [
            guarded[word]
            for word in sorted(guarded.keys() & WORD.findall(body))
            if not any(word.encode() in it for it in public)
        ]:
            what = kept[0]
        else:
            continue
        yield Difference(
            Kind(str(request), "exposed"), f"{request} is new, and shows anybody {what}"
        )


def trespasses(
    new: Sequence[tuple[Request, Answer]], exchanges: Sequence[Exchange]
) -> Iterator[Difference]:
    """Where a route or an input that only the fix has shows one user what another wrote.

    Only in a field that no user has otherwise been shown another's text in.
    """
    if not new:
        return
    # Each `setup` gives the same users new logins, so only those of one stand for different users.
    made_in, setup = dict[Login, str](), ""
    written = defaultdict[str, set[tuple[Login, str]]](set)
    for it in exchanges:
        setup = it.turn if it.turn.startswith("setup") else setup
        if it.of_a_journey and it.request.credentials:
            made_in.setdefault(_login(it.request), setup)
        for place, text in leaves(fields_of(it.request)) if it.wrote else ():
            if isinstance(text, str) and len(text) >= SHORTEST_TEXT:
                written[text].add((_login(it.request), f"{named(place)} in {it.route}"))

    def of_others(request: Request, answer: Answer) -> Iterator[tuple[str, str]]:
        reader = _login(request)
        for _, text in leaves(value_of(answer.body, answer.headers)) if answer.accepts else ():
            if len(written.get(text, ())) == 1:
                ((writer, field),) = written[text]
                together = not reader or made_in.get(reader) == made_in.get(writer)
                if writer in made_in and writer != reader and together:
                    yield field, text

    found = {field: (it[0], text) for it in new for field, text in of_others(*it)}
    reads = (it for it in exchanges if found and not it.request.writes)
    public = {field for it in reads for field, _ in of_others(it.request, it.answer)}
    for field in sorted(found.keys() - public):
        request, text = found[field]
        usual = next((it.request.headers for it in exchanges[::-1] if it.of_a_journey), {})
        added = request.headers.keys() - usual.keys() - request.credentials.keys()
        asked = f"{request}" + "".join(
            f", with {it}: {request.headers[it]}" for it in sorted(added)
        )
        said = f"{asked}: the fix shows what another user gave as {field}, such as {shown(text)}"
        yield Difference(Kind(field, "trespass"), said)


def _login(request: Request) -> Login:
    return frozenset(request.credentials.items())


def _guarded(stored: Reading, *names: re.Pattern[str]) -> dict[str, str]:
    """The values of the columns with such names, each with where it is."""
    return {
        row[at]: f"{column} from {name}"
        for name, table in stored.tables.items()
        for at, column in enumerate(table.columns)
        if any(it.search(column) for it in names)
        for row in table.rows
        if isinstance(row[at], str)
    }

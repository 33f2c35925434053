"""Which code the journeys run, and on what values. A copy of it is made to say so in its log."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ast_grep_py import SgNode

from forge.authoring.generate.candidate import Edit
from forge.authoring.generate.code.source import Function, Source, declared_by
from forge.behaviour.exchange import CREDENTIAL

# Each logs a place's number, and for some expressions there a whole number or a short word.
PYTHON = """
def _seen(place, named, counts={}):
    import json, os
    counts[place] = counts.get(place, 0) + 1
    found = {}
    for name, it in list(named.items()):
        if type(it) is dict:
            named.update((f'{name}["{key}"]', it[key]) for key in list(it)[:12] if type(key) is str)
    for name, it in named.items():
        if type(it) is int or (type(it) is str and len(it) < 25):
            found[name] = it
        if type(it) in (str, list):
            found[f"len({name})"] = len(it)
    if counts[place] < 400:
        os.write(2, f"\\nseen at {json.dumps([place, found])}\\n".encode())
"""
JAVASCRIPT = """
function _seen(place, named) {
    const counts = (globalThis["seenAt"] ??= {});
    const found = {};
    const take = (name, it, depth) => {
        const plain = it && [Object.prototype, null].includes(Object.getPrototypeOf(it));
        if (Number.isInteger(it) || (typeof it === "string" && it.length < 25)) found[name] = it;
        if (typeof it === "string" || Array.isArray(it)) found[`${name}.length`] = it.length;
        else if (plain && depth < 2)
            for (const key of Object.keys(it)) take(`${name}.${key}`, it[key], depth + 1);
        else if (it && it.socket && !depth)
            ["url", "params", "body"].forEach((key) => take(`${name}.${key}`, it[key], 1));
    };
    Object.entries(named).forEach(([name, it]) => take(name, it, 0));
    counts[place] = (counts[place] || 0) + 1;
    if (counts[place] < 400) console.error(`\\nseen at ${JSON.stringify([place, found])}`);
}
"""
LOGGED = re.compile(r"(?m)^seen at (.*)$")
EXPRESSION = re.compile(r'(len\()?\w+(\["\w+"\]|\.[A-Za-z_]\w*)*\)?', re.ASCII)
PLAIN_WORD = re.compile(r"[A-Za-z][\w /-]*", re.ASCII)
Values = Mapping[str, Sequence[int | str]]


@dataclass(frozen=True)
class Place:
    """Before a statement that journeys reach."""

    function: Function
    statement: SgNode
    service: str
    # How often it is reached in one journey.
    calls: float
    # By expression, where each time has one, and two visits agree.
    values: Values


class Tracer:
    def __init__(self, sources: Iterable[Source]) -> None:
        self._places: list[tuple[Function, SgNode]] = []
        self.edits: list[Edit] = []
        for source in (it for it in sources if it.functions):
            self.edits.append(source.at_the_top(PYTHON if source.is_python else JAVASCRIPT))
            self.edits += [Edit(source.file, 0, 0, "// @ts-nocheck\n")] * source.file.endswith(
                ".ts"
            )
            for function in source.functions:
                self._trace(function)

    def places(self, journeys: int, *visits: Mapping[str, str]) -> list[Place]:
        """From the services' logs of each visit."""
        first, *others = (_read(it) for it in visits)
        found = []
        for number, (service, seen) in sorted(first.items()):
            again = (_values(it[number][1]) if number in it else {} for it in others)
            steady = _values(seen)
            for own in again:
                steady = {name: it for name, it in steady.items() if own.get(name) == it}
            # Work in the background runs a little more or less often each time.
            calls = float(f"{len(seen) / journeys:.1g}")
            found.append(Place(*self._places[number], service, calls, steady))
        return found

    def _trace(self, function: Function) -> None:
        names: list[str] | None = function.parameters
        for statement in function.statements:
            if names is not None:
                named = ", ".join(f'"{it}": {it}' for it in names)
                call = f"_seen({len(self._places)}, {{{named}}})"
                ending = ";" * (not function.source.is_python)
                self.edits.append(function.source.before(statement, call + ending))
                self._places.append((function, statement))
            # A bare annotation in Python binds nothing.
            name = declared_by(statement) if "=" in statement.text() else None
            names = [name] if name else None


def _read(logs: Mapping[str, str]) -> dict[int, tuple[str, list[dict[str, int | str]]]]:
    found: dict[int, tuple[str, list[dict[str, int | str]]]] = {}
    for name, text in sorted(logs.items()):
        service = re.sub(r"(\.\d)?\.log$", "", name)
        for line in LOGGED.findall(text):
            # Two processes may have written at once.
            with suppress(ValueError):
                number, values = json.loads(line)
                found.setdefault(number, (service, []))[1].append(values)
    return found


def _values(seen: Sequence[Mapping[str, int | str]]) -> Values:
    listed = defaultdict[str, list[int | str]](list)
    for name, value in (item for it in seen for item in it.items()):
        if isinstance(value, int) or PLAIN_WORD.fullmatch(value):
            listed[name].append(value)
    return {
        name: sorted(own)
        for name, own in listed.items()
        if len(own) == len(seen) and len({*map(type, own)}) == 1 and len({*own}) > 1
        if EXPRESSION.fullmatch(name) and not CREDENTIAL.match(name)
    }

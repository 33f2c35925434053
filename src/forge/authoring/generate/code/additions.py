"""Small features that a developer might add, each of which fails a share of the calls."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from string import Template
from typing import NamedTuple

from forge.authoring.generate.candidate import Edit
from forge.authoring.generate.code.source import words
from forge.authoring.generate.code.tracing import Place

FEWEST_KEYS, MOST_KEYS = 3, 16
# A leak uses up its limit in once or twice this time.
LEAK_SECONDS = 2


class Aim(NamedTuple):
    """The share of these calls that is to fail."""

    share: float
    values: Sequence[int | str]
    # In one process.
    calls_a_second: float


def _most(aim: Aim) -> int | None:
    numbers = [it for it in aim.values if isinstance(it, int)]
    if not numbers or numbers[0] < 0:
        return None
    most = numbers[int((1 - aim.share) * (len(numbers) - 1))]
    for it in (int(float(f"{most:.{digits}g}")) for digits in (1, 2, 20)):
        if 0.7 < sum(own > it for own in numbers) / len(numbers) / aim.share < 1.5:
            return it
    return None


def _buckets(aim: Aim) -> int | None:
    most = _most(aim)
    return most + 1 if most is not None and most < 100_000 else None


def _keys(aim: Aim) -> str | None:
    counts, left = Counter(aim.values), (1 - aim.share) * len(aim.values)
    known = [it for it, count in counts.items() if (left := left - count) >= 0]
    if not (known and FEWEST_KEYS <= len(counts) <= MOST_KEYS):
        return None
    return json.dumps(known)


def _per_second(aim: Aim) -> int | None:
    return math.floor((1 - aim.share) * aim.calls_a_second) or None


def _one_in(aim: Aim) -> int:
    return max(2, round(1 / aim.share))


def _slots(aim: Aim) -> int:
    return 5 * math.ceil(LEAK_SECONDS * aim.calls_a_second * (2 - aim.share) / 5)


class Code(NamedTuple):
    top: str
    body: str


@dataclass(frozen=True)
class Addition:
    """$value is an expression in the function, and $setting what `setting` gives."""

    message: str
    title: str
    setting: Callable[[Aim], object]
    python: Code
    javascript: Code
    needs_load: bool = False

    @property
    def takes_a_value(self) -> bool:
        return "$value" in self.python.body

    def made(self, place: Place, value: str, aim: Aim, wait: float) -> "Made | None":
        function, source = place.function, place.function.source
        code = self.python if source.is_python else self.javascript
        waits_in_line = "await" in code.body and not function.is_async
        if (setting := self.setting(aim)) is None or waits_in_line:
            return None
        noun = " ".join(words(value.removeprefix("len(")).split()[-2:])
        noun = f"{noun} length" if value.startswith("len(") else noun
        own = words(function.name) or "handler"
        sleep = "await asyncio.sleep" if function.is_async else "time.sleep"
        names = {
            "value": value,
            "setting": setting,
            "noun": noun,
            "NOUN": noun.replace(" ", "_").upper(),
            "OWN": own.replace(" ", "_").upper(),
            "function": function.name,
            "calls": source.name(own, "calls"),
            "sleep": sleep,
            "seconds": wait,
            "ms": round(1000 * wait),
            "any": ": any" * (source.language == "typescript"),
        }
        top, body, message, title = (
            Template(it).substitute(names) for it in (*code, self.message, self.title)
        )
        used = (it for it in ("asyncio", "itertools", "logging", "time") if f"{it}." in top + body)
        edits = [edit for it in used for edit in source.importing(it) if source.is_python]
        edits += source.at_the_top(top), source.before(place.statement, body)
        return Made(tuple(edits), message, title)


class Made(NamedTuple):
    edits: tuple[Edit, ...]
    message: str
    title: str


def each_use(place: Place) -> Iterator[tuple[Addition, str]]:
    for addition in ADDITIONS:
        yield from ((addition, it) for it in (place.values if addition.takes_a_value else [""]))


ADDITIONS = (
    Addition(
        "Count calls to $function by $noun",
        "A counter in $function knows only some values of $value",
        _keys,
        Code("$calls = dict.fromkeys($setting, 0)", "$calls[$value] += 1"),
        Code(
            "const $calls$any = Object.fromEntries($setting.map((key) => [key, { count: 0 }]));",
            "$calls[$value].count += 1;",
        ),
    ),
    Addition(
        "Keep a histogram of $noun",
        "A histogram in $function has too few buckets for $value",
        _buckets,
        Code("${NOUN}_BUCKETS = $setting\n$calls = [0] * ${NOUN}_BUCKETS", "$calls[$value] += 1"),
        Code(
            "const $calls = Array.from({ length: $setting }, () => ({ count: 0 }));",
            "$calls[$value].count += 1;",
        ),
    ),
    Addition(
        "Check $noun before using it",
        "A new limit on $value in $function turns away what users really send",
        _most,
        Code(
            "MAX_$NOUN = $setting",
            'if $value > MAX_$NOUN:\n    raise ValueError("value out of range")',
        ),
        Code(
            "const MAX_$NOUN = $setting;",
            'if ($value > MAX_$NOUN) {\n    throw new RangeError("value out of range");\n}',
        ),
    ),
    Addition(
        "Spread out the heavier calls to $function",
        "$function makes calls with a high $value wait",
        _most,
        Code("USUAL_$NOUN = $setting", "if $value > USUAL_$NOUN:\n    $sleep($seconds)"),
        Code(
            "const USUAL_$NOUN = $setting;",
            "if ($value > USUAL_$NOUN) {\n"
            "    await new Promise((resolve) => setTimeout(resolve, $ms));\n}",
        ),
    ),
    Addition(
        "Leave $function early where there is nothing to do",
        "A short cut in $function gives nothing for a high $value",
        _most,
        Code("LAST_$NOUN = $setting", "if $value > LAST_$NOUN:\n    return None"),
        Code("const LAST_$NOUN = $setting;", "if ($value > LAST_$NOUN) {\n    return;\n}"),
    ),
    Addition(
        "Protect $function from bursts",
        "A limit on calls to $function is below the usual load",
        _per_second,
        Code(
            "${OWN}_BURST = $setting\n$calls = []",
            "$calls[:] = [it for it in $calls if it > time.monotonic() - 1]\n"
            "if len($calls) >= ${OWN}_BURST:\n"
            '    raise RuntimeError("busy")\n'
            "$calls.append(time.monotonic())",
        ),
        Code(
            "const ${OWN}_BURST = $setting;\nlet $calls$any = [];",
            "$calls = $calls.filter((at$any) => at > Date.now() - 1000);\n"
            'if ($calls.length >= ${OWN}_BURST) {\n    throw new Error("busy");\n}\n'
            "$calls.push(Date.now());",
        ),
        needs_load=True,
    ),
    Addition(
        "Log a sample of the calls to $function",
        "The line that logs a sample of the calls to $function raises an error",
        _one_in,
        Code(
            "${OWN}_SAMPLE = $setting\n$calls = itertools.count(1)",
            "if next($calls) % ${OWN}_SAMPLE == 0:\n"
            '    logging.getLogger(__name__).info("sampled at %d" % time.ctime())',
        ),
        Code(
            "const ${OWN}_SAMPLE = $setting;\nlet $calls = 0;",
            "if (++$calls % ${OWN}_SAMPLE === 0) {\n"
            '    console.log("sampled at", new Date(`$${Date.now()}`).toISOString());\n}',
        ),
    ),
    Addition(
        "Bound the work that $function has in hand",
        "$function takes a slot for each call, and never gives it back",
        _slots,
        Code(
            "${OWN}_SLOTS = $setting\n$calls = []",
            'if len($calls) >= ${OWN}_SLOTS:\n    raise RuntimeError("no free slot")\n'
            "$calls.append(time.time())",
        ),
        Code(
            "const ${OWN}_SLOTS = $setting;\nconst $calls$any = [];",
            'if ($calls.length >= ${OWN}_SLOTS) {\n    throw new Error("no free slot");\n}\n'
            "$calls.push(Date.now());",
        ),
        needs_load=True,
    ),
)

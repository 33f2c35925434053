"""Whether a condition of the lore, such as "from episode 4", holds where a shot is in the story."""

import operator
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

from forge.assets.lore import vocabulary as words

RELATIONS = {
    "from": operator.ge,
    "since": operator.ge,
    "after": operator.gt,
    "until": operator.le,
    "before": operator.lt,
}
RELATION = re.compile(rf"\b({'|'.join(RELATIONS)})\b")
NUMBERED = re.compile(r"\b(?!and |or )([^\W\d_]{2,}?)s?[. #]*(\d{1,9})(?:[a-z]\b)?")
RANGE = re.compile(r"\d ?(?:-|\u2013|to|through) ?(?:[a-z]+ )?(\d{1,9})")
PASSED_OVER = words.FUNCTION_WORDS | {*RELATIONS, "when", "during", "only", "scene", "scenes"}


@dataclass(frozen=True)
class Moment:
    columns: Mapping[str, Any]  # the shot's: `when`, and any that number or name a part
    timeline: Sequence[str]  # the lore's scenes, in order
    prompt: str
    read: Sequence[str] | None  # the conditions that a model found in the prompt

    def holds(self, condition: str) -> bool | None:
        """None where the shot leaves it open."""
        parts = re.split(f"(?={RELATION.pattern.replace('(', '(?:')})", _plain(condition))
        placed = [self._placed(it) for it in parts if _stems(it)]
        if placed and (False in placed or None not in placed):
            return all(placed)
        own, ordered = _stems(condition), RELATION.findall(condition.lower())
        for said in re.split("[,;]", _plain(str(self.columns.get("when", "")))):
            if (stems := _stems(said)) and (own <= stems or stems <= own):
                denied = not words.NEGATIONS.isdisjoint(said.split())
                return RELATION.findall(said) == ordered and not denied
        if self.read is not None and condition in self.read:
            return True
        # With no model, "a year after the funeral" cannot be told from "at the funeral".
        spoken_of = self.read is None and own & _stems(self.prompt)
        return None if ordered or spoken_of or NUMBERED.search(_plain(condition)) else False

    def order(self, condition: str) -> tuple[bool, bool, list[int]]:
        """Of two facts that hold, the one that begins later wins, and an occasion over both."""
        said = _plain(condition)
        place = [int(it) for _, it in NUMBERED.findall(said)] or self._scenes(
            RELATION.sub("", said)
        )
        return not RELATION.search(said), not re.match("until|before", said), place

    def _placed(self, part: str) -> bool | None:
        """By the shot's numbers, or by its scene's place in the timeline."""
        if numbered := NUMBERED.findall(RANGE.sub(lambda it: it[0][0], part)):
            at = [it for unit, _ in numbered for it in self._number(unit)]
            wanted = [int(it) for _, it in numbered]
        else:
            scenes = (self._scenes(str(self.columns.get(it, ""))) for it in ("scene", "when"))
            at, wanted = next(filter(None, scenes), []), self._scenes(RELATION.sub("", part))
        if not at or len(at) != len(wanted):
            return None
        if last := RANGE.search(part):
            return wanted <= at <= [*wanted[:-1], int(last[1])]
        if relation := RELATION.search(part):
            holds = bool(RELATIONS[relation[1]](at, wanted))
            # A flashback lies somewhere before the episode that shows it.
            back = re.search(r"flash.?back", _plain(f"{self.columns.get('when')} {self.prompt}"))
            return None if back and holds != (relation[1] in ("until", "before")) else holds
        return at == wanted or (len(at) == 1 and str(at[0]) in re.findall(r"\d+", part))

    def _number(self, unit: str) -> list[int]:
        """From the column `episode`, or from "episode 4" in `when`. "ep" will do for either."""
        when = _plain(str(self.columns.get("when", "")))
        given = [*self.columns.items(), *NUMBERED.findall(when) * (not RELATION.search(when))]
        for name, value in given:
            name = re.sub("_(no|number)$", "", name)
            same = name.isalpha() and (name.startswith(unit) or unit.startswith(name))
            if same and name[1:]:
                with suppress(ValueError, OverflowError):
                    return [int(float(str(value)))]
                return [int(it) for it in re.findall(r"\d{1,9}", _plain(str(value)))[-1:]]
        return []

    def _scenes(self, said: str) -> list[int]:
        """The place of the scene that it names. "After the fire" is not that scene."""
        own = _stems(said), RELATION.findall(_plain(said))
        named = ((_stems(it), RELATION.findall(_plain(it))) for it in self.timeline)
        return [number for number, it in enumerate(named) if own[0] and it == own][:1]


def _plain(text: str) -> str:
    text = normalize("NFKC", text)
    text = re.sub(r"^(?:in )?(.*\d)(?:\+| on| onwards?)$", r"from \1", text.lower().strip())
    text = re.sub(r"\w+", lambda it: str(words.NUMBERS.get(it[0], it[0])), text)
    return text.replace("from from", "from")


def _stems(text: str) -> set[str]:
    said = re.findall(r"[^\W_]+", _plain(text))
    return {it.removesuffix("s") for it in said if it not in PASSED_OVER} - {""}

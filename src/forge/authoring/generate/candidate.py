"""A fault that may become a scenario, with its fix and its tempting wrong fixes."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple


class Edit(NamedTuple):
    """To a file as the healthy revision has it. Any number can be made together."""

    file: str
    start: int
    end: int
    text: str = ""

    def touches(self, other: "Edit") -> bool:
        return self.file == other.file and self.start <= other.end and other.start <= self.end


def edited(texts: Mapping[str, str], edits: Iterable[Edit]) -> dict[str, str]:
    """The files that change. An edit to text that another takes out is passed over."""
    parts, reached = dict[str, list[str]](), dict[str, int]()
    for it in sorted(edits, key=lambda it: (it.start, it.start != it.end, -it.end)):
        if it.start >= (at := reached.get(it.file, 0)):
            parts.setdefault(it.file, []).extend([texts[it.file][at : it.start], it.text])
            reached[it.file] = it.end
    return {file: "".join(own) + texts[file][reached[file] :] for file, own in parts.items()}


@dataclass(frozen=True)
class Change:
    """A commit."""

    message: str
    edits: tuple[Edit, ...]
    # The same commit as the one that brings a feature, which its `edits` take out until then.
    feature: "Change | None" = None


@dataclass(frozen=True)
class Response:
    # In place of the fault's.
    edits: tuple[Edit, ...] = ()
    # Lines for a shell.
    commands: tuple[str, ...] = ()

    @classmethod
    def running(cls, *commands: str) -> "Response":
        return cls((), commands)

    def __add__(self, other: "Response") -> "Response":
        return Response(self.edits + other.edits, self.commands + other.commands)


@dataclass(frozen=True)
class Candidate:
    kind: str
    title: str
    # For root-cause.md: what is wrong, and what mends it.
    cause: str
    remedy: str
    where: tuple[str, ...]
    service: str
    fix: Response = Response()
    wrong: Mapping[str, Response] = field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    # Its other keys of [inject], and the files that those name.
    inject: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    # As in [expected].
    outcome: str = "fix"
    repair: bool = False
    # Whether journeys that come one after another would not show it.
    needs_load: bool = False
    # Of the faults that it joins, if it does.
    kinds: tuple[str, ...] = ()

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(repr((self.edits, self.inject, self.fix)).encode()).hexdigest()[:6]

    @property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(edit for it in self.changes for edit in it.edits)

    @property
    def without_features(self) -> "Candidate":
        return replace(self, changes=tuple(replace(it, feature=None) for it in self.changes))


def joined(parts: Sequence[Candidate]) -> Candidate:
    """Faults in different places, as one incident. To mend all but one is a wrong fix."""
    first, *others = parts
    theirs = {edit.file for it in others for edit in it.edits}
    if any(edit.file in theirs for it in first.changes if it.feature for edit in it.feature.edits):
        first = first.without_features
    parts = [first, *(it.without_features for it in others)]
    inject: dict[str, Any] = {}
    for key, value in (item for it in parts for item in it.inject.items()):
        if key == "env":
            own = inject.get(key, {})
            inject[key] = own | {name: own.get(name, {}) | it for name, it in value.items()}
        else:
            inject[key] = [*inject.get(key, ()), *value]
    return Candidate(
        first.kind,
        "; ".join(it.title for it in parts),
        " ".join(f"({number}) {it.cause}" for number, it in enumerate(parts, 1)),
        " ".join(f"({number}) {it.remedy}" for number, it in enumerate(parts, 1)),
        tuple(place for it in parts for place in it.where),
        first.service,
        sum((it.fix for it in parts), Response()),
        {
            f"cause-{number}-left": sum(
                (it.fix for it in parts if it is not left), Response(left.edits)
            )
            for number, left in enumerate(parts, 1)
        },
        tuple(change for it in parts for change in it.changes),
        inject,
        {name: text for it in parts for name, text in it.files.items()},
        repair=any(it.repair for it in parts),
        needs_load=True,
        kinds=tuple(it.kind for it in parts),
    )

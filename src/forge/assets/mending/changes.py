"""Whether a shot was edited: only a change to what its pictures were made from counts."""

import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from forge.assets import pictures
from forge.assets.attempts import Status
from forge.assets.audit.findings import Audit
from forge.assets.lore.canon import Canon
from forge.assets.output import migration
from forge.assets.output.progress import EVERY_COLUMN, Inputs, Progress
from forge.assets.renderers.base import BaseRenderer, Renderer
from forge.assets.shots import Shot
from forge.remediation.names import stable_id


class WatchedColumns(dict[str, Any]):
    """A shot's columns, which note those that a renderer reads."""

    def __init__(self, columns: Any = ()) -> None:
        super().__init__(columns)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self.read.add(str(name))
        return super().__contains__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.read.add(name)
        return super().get(name, default)

    def __iter__(self) -> Iterator[str]:
        return self._whole().__iter__()

    def __repr__(self) -> str:
        return repr(self._whole())

    def keys(self) -> Any:
        return self._whole().keys()

    def values(self) -> Any:
        return self._whole().values()

    def items(self) -> Any:
        return self._whole().items()

    def _whole(self) -> dict[str, Any]:
        self.read.add(EVERY_COLUMN)
        return dict(super().items())


def inputs_of(shot: Shot, report: Audit | None, stored: Progress | None, decided: bool) -> Inputs:
    name = Path(shot.image).name if shot.image else ""
    image = pictures.digest_of(Path(shot.image)) if shot.image else None
    if shot.image and stored and not Path(shot.image).exists():
        # The batch has its own copy, so an image that was moved or cleared away is no edit.
        if stored.asked and (decided or stored.asked.image_name == name):
            image = stored.asked.image or image
        elif not stored.asked:
            image = migration.first_picture(stored) or image
    place = [str(shot.columns.get(it, "")).casefold() for it in ("location", "when")]
    return Inputs(
        prompt=shot.prompt,
        seed=shot.seed,
        image=image,
        image_name=name,
        report=report.mismatch_report if report and not report.is_consistent else None,
        columns=json.loads(json.dumps(dict(shot.columns), default=str), parse_constant=str),
        scene=stable_id("", sorted(map(str.casefold, shot.characters)), shot.overrides, place),
    )


def unless_edited(
    stored: Progress, asked: Inputs, shot: Shot, renderer: Renderer | None
) -> Progress | None:
    """The progress with the shot's present values, if none of them would change a picture."""
    if not (before := stored.asked):
        return None
    if before.seed is None and asked.seed == (stored.attempts or [stored.first])[0].seed:
        asked = asked.model_copy(update={"seed": None})  # It pins the seed that it had.
    same = (before.prompt, before.image, before.report) == (asked.prompt, asked.image, asked.report)
    passed = stored.result and stored.result.status is Status.PASSED
    if not (passed and before.image and not stored.retried):  # Such a shot was never rendered.
        old, new = (_sent(it.columns, stored.columns_read, renderer) for it in (before, asked))
        same = same and old == new and (before.seed == asked.seed or stored.seedless)
    return stored.model_copy(update={"asked": asked}) if same else None


def rewritten(stored: Progress, asked: Inputs) -> bool:
    """Whether the row has another prompt or image than the one that a person reviewed."""
    if not (before := stored.asked):
        return stored.first.prompt != asked.prompt
    return (before.prompt, before.image) != (asked.prompt, asked.image)


def judge_of(canon: Canon, vision: str | None, compares: bool) -> str:
    """A digest of what a picture is held to."""
    facts = [(fact.owner, fact.wording, fact.forbidden) for fact in canon.facts]
    rest: list[Any] = [canon.counts, sorted(canon.allowed)]
    if open_ := sorted(str(it) for it in canon.facts if it.maybe):
        rest.append(open_)
    if compares and canon.references:
        rest.append({name: [*map(pictures.digest_of, it)] for name, it in canon.references.items()})
    sought = sorted(canon.expected) if vision else []
    return stable_id("", vision, sorted(facts), rest, sought)


def _sent(
    columns: Mapping[str, Any], read: Collection[str], renderer: Renderer | None
) -> dict[str, Any]:
    """As text, since a CSV and JSON spell one value differently."""
    sent: dict[str, Any] = {
        name: value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        for name, value in columns.items()
        if name in read or EVERY_COLUMN in read
    }
    return sent | (renderer.bound(columns) if isinstance(renderer, BaseRenderer) else {})

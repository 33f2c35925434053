"""The shot list: JSON, JSON Lines or CSV."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from forge.assets.lore.phrases import mentions
from forge.errors import BadInput
from forge.remediation.names import stable_id
from forge.store import parsed, read_text

SHOTS_MB = 64
# A shot's columns are stored with its results.
LONGEST_SHOT, DEEPEST_SHOT = 1_000_000, 20
MOST_SHOTS = 100_000
LONGEST_PROMPT = 20_000
# For each, the audit reads back through the prompt to see whose it is.
MOST_THINGS = 200
HEADER_WITHIN_LINES = 20


@dataclass(frozen=True)
class Shot:
    shot_id: str
    prompt: str
    image: Path | None = None  # already rendered: it is audited first
    characters: Sequence[str] = ()
    overrides: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)  # all else, for a workflow to bind

    @property
    def name(self) -> str:
        """The id as a file name."""
        safe = (
            re.fullmatch(r"\w[\w .-]*(?<![ .])", self.shot_id) and len(self.shot_id.encode()) < 200
        )
        return self.shot_id if safe else stable_id(self.shot_id, self.shot_id)


def load_shots(path: Path | str) -> list[Shot]:
    path = Path(path)
    shots: dict[str, tuple[str, Shot]] = {}
    for place, row in _rows(path):
        try:
            shot = shot_from(row, path.parent)
        except BadInput as error:
            raise BadInput(f"{path}, {place}: {error}") from None
        # Whatever its case, since the id names a file.
        if earlier := shots.get(shot.name.casefold()):
            raise BadInput(f"{path}, {place}: {earlier[0]} has the shot_id {shot.shot_id} too.")
        shots[shot.name.casefold()] = place, shot
        if len(shots) > MOST_SHOTS:
            raise BadInput(f"{path} has over {MOST_SHOTS} shots. Split it.")
    if not shots:
        raise BadInput(f"{path} holds no shots. Each needs a shot_id and a prompt.")
    return [shot for _, shot in shots.values()]


def shot_from(row: Any, folder: Path) -> Shot:
    """One row as a Shot. Its image is relative to `folder`."""
    if not isinstance(row, Mapping):
        raise BadInput("a shot must be an object with a shot_id and a prompt.")
    level: list[Any] = [row]
    for _ in range(DEEPEST_SHOT):
        parts = (part for it in level for part in (it.values() if isinstance(it, Mapping) else it))
        level = [it for it in parts if isinstance(it, Mapping | list | tuple)]
    if level:
        raise BadInput(f"the shot is nested more than {DEEPEST_SHOT} deep, which is the limit.")
    cells = {column_name(k): v.strip() if isinstance(v, str) else v for k, v in row.items()}
    cells = {key: value for key, value in cells.items() if value not in (None, "")}
    shot_id = cells.pop("shot_id", None)
    if isinstance(shot_id, bool) or not isinstance(shot_id, str | int | float):
        raise BadInput("the shot has no shot_id.")
    prompt = cells.pop("prompt", None) or cells.get("description")
    if not isinstance(prompt, str):
        raise BadInput(f"the shot {shot_id} has no prompt (or description) in text.")
    check_prompt(prompt, f"the prompt of {shot_id}")
    whole = json.dumps([shot_id, prompt, cells], ensure_ascii=False, default=str)
    if len(whole) > LONGEST_SHOT:
        raise BadInput(f"the shot is over {LONGEST_SHOT:,} characters, which is the limit.")
    if re.search(r"[\ud800-\udfff]", whole):
        raise BadInput("the shot holds half of a surrogate pair, which is not text. Retype it.")
    seed = str(cells.pop("seed", ""))
    if seed and not re.fullmatch(r"-1|\d{1,20}(\.0+)?", seed):
        raise BadInput(f"the seed of {shot_id} must be a whole number, not {seed!r}.")
    return Shot(
        str(shot_id),
        prompt,
        image=_image(cells.pop("image", None), folder),
        characters=_characters(cells.pop("characters", None) or cells.get("character", ())),
        overrides=overrides_from(cells.pop("overrides", {})),
        seed=int(seed.partition(".")[0]) if seed not in ("", "-1") else None,
        columns=cells,
    )


def check_prompt(prompt: str, what: str) -> None:
    if len(prompt) > LONGEST_PROMPT:
        raise BadInput(f"{what} is over {LONGEST_PROMPT} characters.")
    # No thing is named in fewer than three letters and a space.
    if len(prompt) >= 4 * MOST_THINGS and len(mentions(prompt)) > MOST_THINGS:
        raise BadInput(f"{what} names over {MOST_THINGS} body parts and garments, the limit.")


def column_name(header: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", str(header).lower()))
    return "shot_id" if name == "shotid" else name


def overrides_from(value: Any) -> Mapping[str, Any]:
    """An object, or in a cell: its JSON, `Mara.outfit=red gown; hair=wet`, or just a costume."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = parsed(json.loads, value, "overrides")
        except json.JSONDecodeError as error:
            raise BadInput(f"overrides is not valid JSON: {error.msg}.") from None
    if isinstance(value, str):
        value = re.split(r"[;\n]", value)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        pairs = (
            [part.strip() for part in re.split("[=:]", item)] for item in value if item.strip()
        )
        return {".".join(keys) or "outfit": text for *keys, text in pairs}
    if not isinstance(value, Mapping):
        raise BadInput('overrides must be an object, such as {"Mara": {"outfit": "red gown"}}.')
    return value


def _image(value: Any, folder: Path) -> Path | None:
    if value is None:
        return None
    if not isinstance(value, str) or "\0" in value:
        raise BadInput("image must be the path of a picture or of a folder of frames.")
    given = Path(os.path.expanduser(value))  # noqa: PTH111
    places = (folder / given, folder / value.replace("\\", "/"), given)
    try:
        return next((place for place in places if place.exists()), places[0]).absolute()
    except OSError as error:
        raise BadInput(f"image {value[:80]}: {error.strerror}.") from None


def _characters(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        value = [name.strip("[]\"' ") for name in re.split(r"[,;|\n]", value)]
    if not isinstance(value, list | tuple) or not all(isinstance(name, str) for name in value):
        raise BadInput('characters must be a list of names, such as ["Mara", "Tobin"].')
    return tuple(name.strip() for name in value if name.strip())


def _rows(path: Path) -> Iterator[tuple[str, Any]]:
    text, ending = read_text(path, SHOTS_MB), path.suffix.lower()
    if not text.strip():
        return
    named_so = ending in (".jsonl", ".ndjson") and not re.match(r"\s*(\[|\{\s*\n)", text)
    if named_so or re.match(r"\s*\{[^\n]*\}[ \t]*\n\s*\S", text):
        yield from _json_lines(text, path)
        return
    if ending in (".csv", ".tsv") or not (ending == ".json" or re.match(r"\s*[\[{]", text)):
        yield from _csv_rows(text, path)
        return
    try:
        document = parsed(json.loads, text, path)
    except json.JSONDecodeError as error:
        raise BadInput(f"{path}, line {error.lineno}: not valid JSON: {error.msg}.") from None
    if isinstance(document, Mapping):
        document = {column_name(k): v for k, v in document.items()}.get("shots", [document])
    if not isinstance(document, list):
        raise BadInput(f"{path} must hold a list of shots.")
    yield from ((f"shot {number}", row) for number, row in enumerate(document, 1))


def _json_lines(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield f"line {number}", parsed(json.loads, line, f"{path}, line {number},")
            except json.JSONDecodeError as error:
                raise BadInput(f"{path}, line {number}: not valid JSON: {error.msg}.") from None


def _csv_rows(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    lines = io.StringIO(text).readlines()
    skipped, delimiter, header = _header(lines, path)
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=False)
    start = skipped + 1
    try:
        for cells in reader:
            place, end = f"line {start}", skipped + reader.line_num
            if end > start and "".join(lines[start - 1 : end]).count('"') % 2:
                raise BadInput(f"{path}, {place}: a quotation mark is never closed.")
            start = end + 1
            if any(cell.strip() for cell in cells[len(header) :]):
                raise BadInput(
                    f"{path}, {place}: {len(cells)} cells under {len(header)} columns. "
                    f"Put quotation marks around text that holds {delimiter!r}."
                )
            if any(cell.strip() for cell in cells) and [*map(column_name, cells)] != header:
                yield place, {name: cell for name, cell in zip(header, cells, strict=False) if name}
    except csv.Error as error:
        raise BadInput(f"{path}, line {start}: not valid CSV: {error}.") from None


def _header(lines: Sequence[str], path: Path) -> tuple[int, str, list[str]]:
    """The header is the first line that has a shot_id column, whatever separates its cells."""
    for number, line in enumerate(lines[:HEADER_WITHIN_LINES], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter), [])
            names = [column_name(cell) for cell in cells]
            if "shot_id" in names and len(names) > 1:
                if twice := next((name for name in names if name and names.count(name) > 1), None):
                    raise BadInput(f"{path}, line {number}: the column {twice} comes twice.")
                return number, delimiter, names
    raise BadInput(f"{path} has no header with the columns shot_id and prompt (or description).")

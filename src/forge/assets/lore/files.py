"""Load a lore bible: its structure by code, and its prose by a model or from the facts file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from forge.assets import pictures
from forge.assets.lore import prose
from forge.assets.lore.canon import references_of
from forge.assets.lore.facts import counts_of, facts_of, sentences
from forge.assets.lore.facts_file import FactsFile, facts_path, facts_paths, place_for_facts
from forge.assets.lore.json_lore import from_json
from forge.assets.lore.looks import looks_in
from forge.assets.lore.markdown import from_markdown
from forge.assets.lore.model import LONGEST_LINE, PROSE, Entity, Kind, Lore
from forge.assets.lore.phrases import mentions
from forge.errors import BadInput, CannotJudge
from forge.model import ModelClient, ModelOutage
from forge.store import read_json, read_text

LORE_MB = 2
# A prompt is compared with each fact of whoever is in it, and those facts with each other.
MOST_FACTS = 1000
EXAMPLE = (
    "Write a heading such as `## Character: Mara`, then lines such as `- **Eyes:** green`. Prose "
    "takes a language model (FORGE_MODEL)."
)
NAMING = re.compile(r"alias(es)?|also known as|aka|nicknames?|(full )?name|type|kind|timeline")
SHORTEST_PROSE = 200
Line = tuple[str, str]


def load_lore(path: Path | str, model: ModelClient | None = None) -> Lore:
    """With a `model`, prose that the facts file beside `path` does not cover is read into it."""
    path, loose = Path(path), list[Line]()
    text = read_text(path, LORE_MB)
    if path.suffix.lower() == ".json" or re.match(r"\s*(\{\s*\"|\[\s*\{)", text):
        entities = list(from_json(read_json(path, LORE_MB), None))
        if nameless := next((entity for entity in entities if not entity.name), None):
            said = ", ".join(f"{key}: {text}" for key, text in nameless.traits)[:80]
            raise BadInput(f'{path}: the {nameless.kind} with "{said}" has no name. Give it one.')
    else:
        entities, loose = from_markdown(text)
    for line in (*(trait for it in entities for trait in it.traits), *loose):
        if len(said := ": ".join(line)) > LONGEST_LINE:
            raise BadInput(
                f'{path}: "{said[:60]}" goes on for over {LONGEST_LINE:,} characters, which is '
                "the limit for a paragraph. Split it."
            )
    written = Lore(_merged(entities))
    file, notes = _facts(path, text, written, model if _has_prose(written, loose) else None)
    lore = Lore(_merged(_with_facts(written, file, text)), read_by_model=bool(file.read))
    lore = replace(lore, folder=path.absolute().parent)
    keyed = any(key != PROSE for entity in lore.entities for key, _ in entity.traits)
    if not keyed and not any(e.kind is not Kind.THING or facts_of(e) for e in lore.entities):
        raise BadInput(
            " ".join([f"{path} describes no character, place or style.", *notes, EXAMPLE])
        )
    for entity in lore.entities:
        _require_agreement(entity, facts_path(path) if entity.facts else path)
        for it in references_of(entity, lore.folder):
            if not it.is_file():
                raise BadInput(f"{path}: there is no picture at {it}, {entity.name}'s reference.")
            pictures.suffix(it)  # One that cannot be read would fail every shot.
    found = list(_statements(written, loose, lore, file))
    unread = tuple(said for said, understood in found if not understood)
    return replace(lore, statements=len(found), not_understood=unread, notes=tuple(notes))


def _has_prose(written: Lore, loose: Sequence[Line]) -> bool:
    """A line under the title that describes nobody is not worth a model's reading."""
    blurb = " ".join(text for _, text in loose)
    if len(blurb) > SHORTEST_PROSE or mentions(blurb) or written.find_names(blurb):
        return True
    unread = (not it for _, it in _statements(written, (), written, FactsFile()))
    return any(unread) or any(key == PROSE for it in written.entities for key, _ in it.traits)


def _facts(
    bible: Path, text: str, written: Lore, model: ModelClient | None
) -> tuple[FactsFile, list[str]]:
    notes, files = list[str](), dict[Path, FactsFile]()
    for path in facts_paths(bible):
        files[path] = prose.without_stale(stored := FactsFile.load(path), text)
        for before, now in zip(stored.entities, files[path].entities, strict=True):
            stays = {it.quote for it in now.facts}
            gone = (it.of(before.name) for it in before.facts if it.quote not in stays)
            notes += (
                f'"{it}" is dropped, since its quote is no longer in {bible.name}.' for it in gone
            )
    place, stored_any = place_for_facts(bible), bool(files)
    own = files.pop(place, FactsFile())
    others = FactsFile.joined(list(files.values()))
    file = FactsFile.joined([others, own])
    try:
        for problem in prose.read_new(file, text, written, model) if model else ():
            if problem:
                notes.append(f"The model could not read a part of {bible.name}. {problem}")
            elif place_for_facts(bible) == place:
                file.beyond(others).save(place, bible)
            else:
                raise BadInput(f"The facts of {bible} were edited while it was read. Run it again.")
    except ModelOutage as error:
        raise CannotJudge(f"The model could not read {bible}. {error}") from None
    if stored_any and not model and not set(file.read) >= _digests(text):
        notes.insert(0, f"{bible.name} has changed since a model read it, and none is configured.")
    return file, notes


def _digests(text: str) -> set[str]:
    return set(map(prose.digest, prose.paragraphs(text)))


def _with_facts(written: Lore, file: FactsFile, text: str) -> Iterator[Entity]:
    """Prose that a model has read is not read again by the vocabulary."""
    digests = set(file.read)
    read = prose.Passages([it for it in prose.paragraphs(text) if prose.digest(it) in digests])
    filed = Lore(tuple(it.entity() for it in file.entities))
    names: dict[str, str] = {}
    for entity in written.entities:
        traits = [
            it for it in entity.traits if it[0] != PROSE or not read.holds(prose.letters(it[1]))
        ]
        same = filed.named(entity.name) or next(
            (it for *_, it in filed.find_names(entity.name) if it.kind is entity.kind), None
        )
        if same:
            names[same.name] = entity.name
        yield Entity(entity.name, same.kind if same else entity.kind, tuple(traits))
    for entity in filed.entities:
        name = names.get(entity.name, entity.name)
        facts = tuple(replace(it, owner=name) for it in entity.facts)
        yield Entity(name, entity.kind, (*entity.traits, ("name", entity.name)), facts)


def _merged(entities: Iterator[Entity] | list[Entity]) -> tuple[Entity, ...]:
    """A name that heads two sections is one entity."""
    found: dict[tuple[str, Kind], list[Entity]] = {}
    for it in entities:
        if it.traits:
            found.setdefault((it.name.lower(), it.kind), []).append(it)
    return tuple(
        replace(
            same[-1],
            traits=tuple(trait for it in same for trait in it.traits),
            facts=tuple(fact for it in same for fact in it.facts),
        )
        for same in found.values()
    )


def _statements(
    written: Lore, loose: Sequence[Line], lore: Lore, file: FactsFile
) -> Iterator[tuple[str, bool]]:
    """Each keyed line and sentence, and whether anything is checked or allowed because of it."""
    by_code = {(it.owner, it.quote) for entity in lore.entities for it in facts_of(entity)}
    quotes = prose.Quotes(it.quote for entity in file.entities for it in entity.facts)
    for entity in (*written.entities, Entity("", Kind.THING, tuple(loose))):
        for key, text in entity.traits:
            for said in sentences(text) if key == PROSE else [f"{key}: {text}"]:
                own = prose.letters(said if key == PROSE else text)
                about_looks = entity.name and (
                    entity.kind is not Kind.CHARACTER or key == "lighting"
                )
                understood = (
                    (entity.name, said) in by_code
                    or (entity.name and NAMING.fullmatch(key))
                    or (about_looks and looks_in(said))
                    or counts_of(Entity("", entity.kind, ((key, said if key == PROSE else text),)))
                    or references_of(Entity("", entity.kind, ((key, text),)), Path())
                    or quotes.overlap(own)
                )
                yield f"{entity.name}: {said}".removeprefix(": "), bool(understood)


def _require_agreement(entity: Entity, path: Path) -> None:
    if len(facts := facts_of(entity)) > MOST_FACTS:
        raise BadInput(f"{path} gives {entity.name} over {MOST_FACTS} facts, which is the limit.")
    colours = [f for f in facts if f.noun == "eyes" and "colour" in f.qualities]
    colours = [it for it in colours if not (it.when or it.forbidden or "side" in it.qualities)]
    for fact in colours[1:]:
        if not fact.qualities["colour"].families & colours[0].qualities["colour"].families:
            raise BadInput(
                f"{path} gives {entity.name} both {colours[0].wording} and {fact.wording}. "
                "Keep one, and put a change for one shot in that shot's overrides."
            )

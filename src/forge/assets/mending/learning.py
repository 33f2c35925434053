"""Turn a model's fix for one shot into skills for any shot: keep the fix, drop the scene."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, pairwise

from forge.assets.attempts import ShotClimb, findings_of
from forge.assets.audit.findings import Category, Finding
from forge.assets.audit.recipes import KIND, PromptEdits
from forge.assets.audit.wording import corrected
from forge.assets.lore import vocabulary
from forge.assets.lore.canon import Canon
from forge.assets.lore.phrases import mentions, tokens
from forge.remediation import Skill

LEAST_SHARE_OF_SCENE = 0.25
MOST_WORDS_REMOVED = 3


def keeps_the_scene(original: str, fix: str) -> bool:
    scene = _content(original)
    return len(scene & _content(fix)) >= LEAST_SHARE_OF_SCENE * len(scene)


def distil(climb: ShotClimb, canon: Canon, reusable: Sequence[str], model: str) -> Iterator[Skill]:
    """One skill for each kind of fault that the model was asked to mend."""
    winner, shot = climb.attempts[-1].proposal, climb.subject
    asked = {
        finding.kind: finding
        for before, after in pairwise(climb.attempts)
        if after.tier == 2
        for finding in findings_of(before)
        if not (finding.in_prompt and before.tier == 2)  # The model brought that one in itself.
    }
    origin = {
        "source": "tier 2",
        "model": model,
        "shot_id": shot.shot_id,
        "root_cause": winner.reason or "The model gave no cause.",
        "prompt": shot.prompt,
        "fix_prompt": winner.candidate.prompt,
    }
    proof = climb.attempts[-1].proof
    for finding in asked.values():
        seeds = sum(any(it.kind == finding.kind for it in findings_of(a)) for a in climb.attempts)
        # Words get no credit for what nobody saw, nor for what one new seed might have done.
        if not (proof and proof.evidence.inspection.rules_out(finding)) or (
            finding.by_chance and seeds < 2
        ):
            continue
        recipe = _recipe(shot.prompt, winner.candidate.prompt, finding, canon, reusable)
        yield Skill.new(KIND, finding.kind.capitalize(), finding.observed, recipe.text(), origin)


def _recipe(
    original: str, fix: str, finding: Finding, canon: Canon, reusable: Sequence[str]
) -> PromptEdits:
    base = corrected(original, canon)
    offered = [phrase for phrase in reusable if phrase and phrase.lower() in fix.lower()]
    # A skill for one character's trait may describe that character; any other may describe no one.
    add = [
        part
        for phrase in offered or _phrases_missing_from(base, fix)
        for part in ([phrase] if finding.subject else _impersonal(phrase, canon))
    ]
    remove = list(_phrases_missing_from(fix, base))
    if sum(len(_content(p)) for p in remove) > MOST_WORDS_REMOVED or not all(
        _impersonal(phrase, canon) == [phrase] for phrase in remove
    ):
        remove = []  # The model retold the scene; what it dropped on the way was not the fault.
    recipe = PromptEdits(
        correct_from_lore=finding.category is Category.SEMANTIC,
        remove=remove,
        add=list(dict.fromkeys(add)),
        new_seed=not (add or remove),
    )
    if _content(recipe.apply(base, canon)) == _content(fix):
        return recipe
    return recipe.model_copy(update={"rewrite": {original: fix}})


def _phrases_missing_from(other: str, text: str) -> Iterator[str]:
    """The clauses of `text` that are new; of a clause that is partly in `other`, the new words."""
    known = _content(other)
    for clause in re.split(r"[,;\n]|\.(?:\s|$)", text):
        words = _content(clause)
        if not words - known:
            continue
        if len(words & known) * 2 < len(words) and len(words & known) < 2:
            yield clause.strip()
        else:
            yield from _runs(clause, known)


def _runs(clause: str, known: Collection[str]) -> Iterator[str]:
    for is_old, group in groupby(clause.split(), lambda word: bool(_content(word) & {*known})):
        run = list(group)
        kept = [index for index, word in enumerate(run) if _content(word)]
        if kept and not is_old:
            yield " ".join(run[kept[0] : kept[-1] + 1])


def _impersonal(phrase: str, canon: Canon) -> list[str]:
    """The parts of a phrase that name no one and give no one's looks."""
    spans = [(start, end) for start, end, _ in canon.lore.find_names(phrase)]
    spans += [(it.start, it.end) for it in mentions(phrase) if it.qualities]
    personal = {word for start, end in spans for word in _content(phrase[start:end])}
    return list(_runs(phrase, personal)) if personal else [phrase]


def _content(text: str) -> set[str]:
    said = {token.word for token in tokens(text) if token.word[0].isalnum()}
    return said - (vocabulary.FUNCTION_WORDS - vocabulary.NEGATIONS)

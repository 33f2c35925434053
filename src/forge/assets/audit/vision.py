"""Ask a vision model open questions, and compare its answers with the lore in code.

A small model agrees with whatever a question suggests, so no question holds the lore's answer.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from forge.assets.audit.findings import Category, Finding
from forge.assets.audit.wording import contradiction
from forge.assets.lore import vocabulary as words
from forge.assets.lore.canon import Canon
from forge.assets.lore.facts import Fact, numbers_in
from forge.assets.lore.phrases import mentions, qualities_in
from forge.model import BadAnswer

USUAL_COUNTS = {"fingers": 5, "arms": 2}
MOST_QUESTIONS = 12
HIDDEN = re.compile(
    r"(not|n't|cannot|unable to) (be |clearly )*"
    r"(visible|seen?|shown?|tell|determine|make out|clear)"
    r"|\b(no|none|hidden|closed|obscured|unclear|unknown|out of frame|n/a)\b",
    re.IGNORECASE,
)
REFUSAL = re.compile(
    r"(cannot|can't|won't|unable to|not able to) (help|assist|comply|answer|provide|analy[sz]e"
    r"|process|describe|identify|view|do that|see images)",
    re.IGNORECASE,
)


@dataclass
class VisionAnswers:
    """What the questions about one frame came to."""

    findings: list[Finding] = field(default_factory=list)
    answered: set[Category] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    garbled: dict[Category, str] = field(default_factory=dict)

    def unanswered(self, category: Category, what: str, answer: str) -> None:
        self.notes.append(f'{what} went unchecked: the vision model said "{answer[:80]}".')
        if not HIDDEN.search(answer):
            self.garbled[category] = answer


def visible_facts(canon: Canon) -> list[Fact]:
    return [fact for fact in canon.facts if "colour" in fact.qualities and not fact.forbidden]


def look(ask: Callable[[str], str], canon: Canon) -> VisionAnswers:
    """Raises BadAnswer if the model refuses, or if its answers leave nothing to compare."""
    answers = VisionAnswers()

    def answer_to(question: str) -> str:
        answer = " ".join(ask(f"{question} Answer briefly.").replace("\u2019", "'").split())
        if REFUSAL.search(answer):
            raise BadAnswer(f'It refused: "{answer[:120]}"')
        return answer

    _compare_colours(answer_to, canon, answers)
    _count_limbs(answer_to, canon, answers)
    if not answers.findings:
        lore_unseen = visible_facts(canon) and Category.SEMANTIC not in answers.answered
        if not answers.answered and (answers.garbled or lore_unseen):
            raise BadAnswer(f"None of its answers could be used. {answers.notes[0]}")
        if lore_unseen and Category.SEMANTIC in answers.garbled:
            raise BadAnswer(
                f"None of its answers could be compared with the lore. {answers.notes[0]}"
            )
    return answers


def _compare_colours(answer_to: Callable[[str], str], canon: Canon, answers: VisionAnswers) -> None:
    by_question: dict[str, list[Fact]] = {}
    for fact in visible_facts(canon):
        by_question.setdefault(_question(fact, canon), []).append(fact)
    wrong: list[Finding] = []
    for number, (question, facts) in enumerate(by_question.items()):
        what = f"The colour of the {facts[0].noun}"
        if number >= MOST_QUESTIONS:
            answers.notes.append(f"{what} went unchecked: {MOST_QUESTIONS} questions is the limit.")
            continue
        answer = answer_to(question)
        if not (seen := _colours(answer, facts[0])):
            answers.unanswered(Category.SEMANTIC, what, answer)
            continue
        answers.answered.add(Category.SEMANTIC)
        for fact in _contradicted(facts, seen, canon):
            report = (
                f"The lore gives {fact.owner} {fact.wording}, but asked about the {fact.noun} "
                f'in the picture, the vision model said "{answer[:160].rstrip(".")}".'
            )
            wrong.append(contradiction(fact, report, 0.8, in_prompt=False))
    if canon.anyone:  # The picture is taken to be of whoever it fits best.
        owners = dict.fromkeys(fact.owner for fact in visible_facts(canon))
        wrong = min(([f for f in wrong if f.subject == o] for o in owners), key=len, default=[])
    answers.findings += wrong


def _question(fact: Fact, canon: Canon) -> str:
    verb = "are" if fact.noun.endswith("s") else "is"
    if fact.owner not in canon.cast:
        return f"What colour {verb} the {fact.noun}?"
    who = "each person" if len(canon.cast) > 1 and not canon.anyone else "the person"
    if fact.noun == "hair":  # Asked only for the colour, a small model gives that of the eyes.
        return f"Describe {who}'s hair, with its colour."
    if fact.worn:
        return f"What is {who} wearing, and what colour {verb} their {fact.noun}?"
    return f"What colour {verb} {who}'s {fact.noun}?"


def _colours(answer: str, fact: Fact) -> list[frozenset[str]]:
    """The colours given to the thing asked about; failing those, any given to nothing else."""
    said = mentions(answer, words.NOUNS | fact.nouns)
    bound = [(m, q) for m in said for q in m.qualities if q.dimension == "colour"]
    if own := [q.families for m, q in bound if m.noun == fact.noun and not m.negated]:
        return own
    if fact.noun in words.GARMENTS or fact.noun == "clothes":  # One's coat is another's shirt.
        tops = {*words.GARMENTS, "shirt", "clothes"}
        if worn := [q.families for m, q in bound if m.noun in tops and not m.negated]:
            return worn
    for _, quality in bound:
        answer = answer[: quality.start].ljust(quality.end) + answer[quality.end :]
    if HIDDEN.search(answer):
        return []
    pieces = (qualities_in(piece) for piece in re.split(r",|;| and ", answer))
    return [q.families for piece in pieces for q in piece if q.dimension == "colour"]


def _contradicted(facts: Sequence[Fact], seen: list[frozenset[str]], canon: Canon) -> list[Fact]:
    """With several people, a colour may be missing only because someone was not described."""

    def fits(fact: Fact, colour: frozenset[str]) -> bool:
        families = fact.qualities["colour"].families
        alike = words.LOOKS_LIKE.get(fact.noun, {})
        return bool(colour & families.union(*(alike.get(family, ()) for family in families)))

    owners = {fact.owner for fact in facts}
    content = {fact.owner for fact in facts if any(fits(fact, colour) for colour in seen)}
    missing = list({f.owner: f for f in reversed(facts) if f.owner not in content}.values())
    people = len(canon.cast) if owners <= set(canon.cast) and not canon.anyone else 1
    stray = any(not any(fits(fact, colour) for fact in facts) for colour in seen)
    return missing if len(seen) >= people or (stray and len(owners) == people) else []


def _count_limbs(answer_to: Callable[[str], str], canon: Canon, answers: VisionAnswers) -> None:
    """Only too many is a fault: too few may be out of sight."""
    for part, most in (USUAL_COUNTS | dict(canon.counts)).items():
        if part == "fingers":
            answer = answer_to("How many fingers are on each visible hand?")
        else:
            answer = answer_to(f"How many {part} does the person have?")
        counts = numbers_in(answer, part, bare=True)
        if not counts:
            if not HIDDEN.search(answer):
                answers.unanswered(Category.ANATOMICAL, f"The number of {part}", answer)
            continue
        answers.answered.add(Category.ANATOMICAL)
        # Models often add up both hands, or everyone in the picture.
        sums = {most * 2} if part == "fingers" else {most * len(canon.cast)}
        if extra := [count for count in counts if count > most and count not in sums]:
            report = (
                f'The vision model counts {extra[0]} {part} where {most} belong: "{answer[:120]}"'
            )
            answers.findings.append(
                Finding(
                    category=Category.ANATOMICAL,
                    fault=f"extra-{part}",
                    report=report,
                    confidence=0.7,
                )
            )

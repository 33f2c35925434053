"""Ask a vision model open questions about each person, and compare its answers with the lore.

A small model agrees with whatever a question suggests, so no question holds the lore's answer.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, permutations

from forge.assets.audit.answers import HIDDEN, aspects, compared
from forge.assets.audit.findings import Category, Finding
from forge.assets.audit.wording import contradiction
from forge.assets.lore import vocabulary as words
from forge.assets.lore.canon import Canon
from forge.assets.lore.facts import numbers_in
from forge.assets.lore.model import Fact
from forge.model import BadAnswer

USUAL_COUNTS = {"fingers": 5, "arms": 2}
MOST_QUESTIONS = 40
LONGEST_ANSWER = 20_000
PLACES = (
    ["the person"],
    ["the person on the left", "the person on the right"],
    ["the person on the left", "the person in the middle", "the person on the right"],
    [f"the {it} person from the left" for it in ("first", "second", "third", "fourth")],
)
HEADWEAR = {"hat", "helmet", "hood"}
NOBODY = re.compile(
    r"(?:\bno|(?:not|n't)(?: see)? an?y?) (?:visible )?(?:person|people|human|character|figure)"
    r"|\b(?:nobody|no one|no-one)\b",
    re.IGNORECASE,
)
REFUSAL = re.compile(
    r"(cannot|can't|won't|unable to|not able to) (help|assist|comply|answer|provide|analy[sz]e"
    r"|process|describe|identify|view|do that|see images)",
    re.IGNORECASE,
)


@dataclass
class Answers:
    """What the questions about one frame came to."""

    findings: list[Finding] = field(default_factory=list)
    answered: set[Category] = field(default_factory=set)
    # The kinds of fault that it would have shown, and the facts that it could not.
    checked: set[str] = field(default_factory=set)
    unchecked: list[tuple[Category, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seen: bool = False  # Something that someone should have was compared.
    garbled: dict[Category, str] = field(default_factory=dict)

    def unanswered(self, category: Category, what: str, answer: str) -> None:
        self.unchecked.append((category, what))
        why = f'the vision model said "{answer[:80]}"' if answer else "there were too many to ask"
        self.notes.append(f"Not checked on the picture, since {why}: {what}.")
        if answer and not HIDDEN.search(answer):
            self.garbled[category] = answer


class _Questions:
    """Each is asked once. Past the limit, the answer is empty."""

    def __init__(self, ask: Callable[[str], str]) -> None:
        self._ask = ask
        self.answers: dict[str, str] = {}

    def __call__(self, question: str) -> str:
        if question not in self.answers and len(self.answers) < MOST_QUESTIONS:
            said = self._ask(f"{question} Answer briefly.").replace("\u2019", "'")
            if len(said) > LONGEST_ANSWER:
                raise BadAnswer(f"Its answer is over {LONGEST_ANSWER:,} characters, the limit.")
            if REFUSAL.search(answer := " ".join(said.split())):
                raise BadAnswer(f'It refused: "{answer[:120]}"')
            self.answers[question] = answer
        return self.answers.get(question, "")


def look_through(
    ask: Callable[[bytes, str], str], frames: Mapping[int, bytes], canon: Canon
) -> Answers:
    """What is wrong in any frame, or else the fullest view. People may come and go in a clip."""
    views: list[Answers] = []
    for number, frame in frames.items():
        view = look(partial(ask, frame), canon)
        if wrong := [it for it in view.findings if it.fault != "missing"]:
            return replace(view, findings=[_later(it, number) for it in wrong]) if views else view
        views.append(view)
    return min(views, key=lambda it: (len(it.findings), len(it.unchecked)))


def _later(finding: Finding, frame: int) -> Finding:
    changes = {
        "report": f"The shot starts right, but has drifted by frame {frame}. {finding.report}"
    }
    if finding.category is not Category.ANATOMICAL:
        changes |= {"category": Category.TEMPORAL, "fault": "identity-drift"}
    return finding.model_copy(update=changes)


def look(ask: Callable[[str], str], canon: Canon) -> Answers:
    """Raises BadAnswer if the model refuses, or if its answers leave nothing to compare."""
    answers, answer_to = Answers(), _Questions(ask)
    answers.unchecked += [(Category.SEMANTIC, str(it)) for it in canon.facts if it.maybe]
    canon = replace(canon, facts=tuple(canon.settled))
    people = _people(answer_to) if canon.cast else None
    if people != 0:
        _count_limbs(answer_to, canon, people, answers)
    for fact in (it for it in canon.facts if it.owner not in canon.cast):
        _compare(fact, answer_to(_question(fact, None)), answers)
    answers.seen = False  # A door says nothing of the people before it.
    places = _who_is_where(answer_to, canon, people)
    if people is None and len(places) == 1 and any(map(NOBODY.search, answer_to.answers.values())):
        places, people = {}, 0
    alike = _only_clothes_differ(answer_to, canon, places)
    for name in canon.cast:
        own = [it for it in canon.facts if it.owner == name]
        for fact in own if name in places else ():
            answer = answer_to(_question(fact, places[name]))
            other = alike.get(name) if fact.noun not in words.BODY else None
            shared = any(it.owner == other and it.wording == fact.wording for it in canon.facts)
            if other and not shared and all(compared(answer, fact).values()):
                answers.answered.add(Category.SEMANTIC)
                answers.unchecked.append((Category.SEMANTIC, str(fact)))
                pair = " and ".join(sorted([name, other]))
                answers.notes.append(
                    f"Only their clothes tell {pair} apart, so a swap would not show. Say in the "
                    "prompt who is on the left."
                )
            else:
                _compare(fact, answer, answers)
        if name in places:
            answers.checked.add(_missing(name, "").kind)
        elif name in canon.expected and people is not None and people < len(canon.expected):
            answers.findings.append(
                _missing(name, f"sees {people or 'no'} {'person' if people < 2 else 'people'}")
            )
        elif not (canon.anyone and places):
            answers.unchecked += [(Category.SEMANTIC, str(it)) for it in own]
            answers.notes += [f"{name} was not found in the picture, and so not checked."] * bool(
                own
            )
    if not answers.findings and answers.garbled:
        if not answers.answered:
            raise BadAnswer(f"None of its answers could be used. {answers.notes[0]}")
        coloured = any("colour" in it.qualities for it in canon.facts if not it.forbidden)
        if coloured and Category.SEMANTIC in answers.garbled.keys() - answers.answered:
            raise BadAnswer(
                f"None of its answers could be compared with the lore. {answers.notes[0]}"
            )
    return answers


def _people(answer_to: _Questions) -> int | None:
    answer = answer_to("How many people or characters are in the picture?")
    if NOBODY.search(answer) or re.fullmatch(r"(?i)\W*(?:there are )?none\W*", answer):
        return 0
    said = (it.lower() for it in re.findall(r"\w+", answer))
    counts = (int(it) if it.isdecimal() and len(it) < 4 else words.NUMBERS.get(it) for it in said)
    return next((it for it in counts if it is not None), None)


def _who_is_where(answer_to: _Questions, canon: Canon, people: int | None) -> dict[str, str]:
    """Each character is taken to be the person who fits them best, and no person is two."""
    count = (1 if canon.anyone else len(canon.expected) or 1) if people is None else people
    if not (canon.cast and 0 < count <= len(PLACES)):
        return {}
    places = PLACES[count - 1]
    # Someone who is only spoken of is not to be taken for a passer-by.
    names = list(canon.expected) if canon.expected and not canon.anyone else list(canon.cast)
    misfit = {
        (name, place): sum(
            # A face says more of who someone is than their clothes do.
            (2 if fact.noun in words.BODY else 1) * (-0.1 if agrees else 1)
            for fact in canon.facts
            if fact.owner == name
            for agrees in compared(answer_to(_question(fact, place)), fact).values()
        )
        for name in names
        for place in places
    }
    size = 1 if canon.anyone else min(len(names), len(places))
    # With many names, only the best few can be among the winners.
    names = sorted(names, key=lambda name: min(misfit[name, it] for it in places))[: size + 3]
    ways = (
        list(zip(who, where, strict=True))
        for who in permutations(names, size)
        for where in permutations(places, size)
    )
    return dict(min(ways, key=lambda way: sum(misfit[it] for it in way)))


def _only_clothes_differ(
    answer_to: _Questions, canon: Canon, places: dict[str, str]
) -> dict[str, str]:
    """Who could be whom, by their bodies. If the prompt says where they stand, `places` follows."""

    def misfits(name: str, place: str) -> int:
        body = (it for it in canon.facts if it.owner == name and it.noun in words.BODY)
        return sum(not all(compared(answer_to(_question(it, place)), it).values()) for it in body)

    alike: dict[str, str] = {}
    for (one, here), (other, there) in combinations(list(places.items()), 2):
        if misfits(one, there) + misfits(other, here) > misfits(one, here) + misfits(other, there):
            continue
        stated = [it for it in (one, other) if it in canon.sides and len(places) == 2]
        if not stated or not any(it.endswith(canon.sides[stated[0]]) for it in (here, there)):
            alike |= {one: other, other: one}
        elif not places[stated[0]].endswith(canon.sides[stated[0]]):
            places |= {one: there, other: here}
    return alike


def _question(fact: Fact, who: str | None) -> str:
    verb = "are" if fact.plural else "is"
    if not who:
        coloured = "colour" in fact.qualities and not fact.forbidden
        return (
            f"What colour {verb} the {fact.noun}?"
            if coloured
            else "List the things in the picture."
        )
    its = f"{who}'s {fact.noun}" if who == PLACES[0][0] else f"the {fact.noun} of {who}"
    if fact.noun == "hair":  # Asked only for the colour, a small model gives that of the eyes.
        more = "".join(f" and {it}" for it in ("length", "texture") if it in fact.qualities)
        return f"Describe {its}, with its colour{more}."
    if fact.forbidden and fact.noun in HEADWEAR:
        return f"What, if anything, is on the head of {who}?"
    if fact.forbidden and fact.noun in words.MARKS:
        return f"Describe the face of {who}, and anything on it."
    if fact.forbidden or (not fact.qualities and fact.noun not in words.MARKS):
        return f"What is {who} wearing and carrying, from head to foot?"
    if "side" in fact.qualities or not fact.qualities:
        return f"Describe {its}, if there is one, and say on which of their own sides it is."
    if fact.worn:
        length = " and length" * ("length" in fact.qualities)
        return f"What is {who} wearing, and what colour{length} {verb} their {fact.noun}?"
    return (
        f"What colour {verb} {its}?" if fact.qualities.keys() == {"colour"} else f"Describe {its}."
    )


def _compare(fact: Fact, answer: str, answers: Answers) -> None:
    found = compared(answer, fact)
    report = (
        f"The lore {fact.stated}, but asked about the {fact.noun} "
        f'in the picture, the vision model said "{answer[:160].rstrip(".")}".'
    )
    finding = contradiction(fact, report, 0.8, in_prompt=False)
    if found.keys() & set(aspects(fact)) or not all(found.values()):
        answers.answered.add(Category.SEMANTIC)
        answers.seen |= not fact.forbidden
    if not all(found.values()):
        answers.findings.append(finding)
    elif missing := [it for it in aspects(fact) if it not in found]:
        part = f" ({', '.join(missing)})" * (len(missing) < len(aspects(fact)))
        answers.unanswered(Category.SEMANTIC, f"{fact}{part}", answer)
    else:
        answers.checked.add(finding.kind)


def _missing(name: str, seen: str) -> Finding:
    report = f"{name} should be in the picture, but the vision model {seen}."
    return Finding(
        category=Category.SEMANTIC, fault="missing", report=report, confidence=0.8, subject=name
    )


def _count_limbs(answer_to: _Questions, canon: Canon, people: int | None, answers: Answers) -> None:
    """Only too many is a fault: too few may be out of sight."""
    for part, most in (USUAL_COUNTS | dict(canon.counts)).items():
        if part == "fingers":
            answer = answer_to("How many fingers are on each visible hand?")
        else:
            answer = answer_to(f"How many {part} does the person have?")
        counts, what = numbers_in(answer, part, bare=True), f"the number of {part}"
        # Models often add up both hands, or everyone in the picture.
        sums = (
            {most * 2}
            if part == "fingers"
            else {most * it for it in (len(canon.cast), people or 1)}
        )
        extra = [count for count in counts if count > most and count not in sums]
        counted = f"{max(extra, default=0)} {part} where {most} belong"
        report = f'The vision model counts {counted}: "{answer[:120]}"'
        if part == "fingers":
            # Measured, such a count is no better than chance.
            answers.notes += [f"Advice, not a fault: look at the hands. {report}"] * bool(extra)
            answers.unchecked += [(Category.ANATOMICAL, what)] * (part in dict(canon.counts))
            continue
        finding = Finding(
            category=Category.ANATOMICAL, fault=f"extra-{part}", report=report, confidence=0.7
        )
        if counts:
            answers.answered.add(Category.ANATOMICAL)
            answers.checked.add(finding.kind)
            answers.findings += [finding] * bool(extra)
        elif not NOBODY.search(answer):
            answers.unanswered(Category.ANATOMICAL, what, answer)

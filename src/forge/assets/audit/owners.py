"""Whose a thing in a prompt is, with no model. It is sure only if the words leave no choice."""

import re
from collections.abc import Sequence

from forge.assets.lore import vocabulary as words
from forge.assets.lore.canon import Canon
from forge.assets.lore.phrases import Mention, tokens

# These match words with a space after each. A thing with its adjectives is "#", and a name "@".
SUBJECT = r"(?:^|[.,;:!?(\n] |# and |(?:portrait|shot|close-up|photo|picture|image) o[fn] )@ "
WEARS = r"(?:with|in|wearing|wears|has) "
CHAIN = rf"(?:{WEARS}|(?:[,(]|and|an?|her|his|#) )*"
ALONE = re.compile(rf"{SUBJECT}(?:'s |(?!and )){CHAIN}$")
IN_COMPANY = re.compile(rf"{SUBJECT}(?:'s |(?:, )?{WEARS}){CHAIN}$")
# With no "a baker" since the name, whom it might be about; or else after a pronoun.
LIKELY = re.compile(
    rf"@ (?:'s |(?!'s )(?:(?!an? )\S+ )*?(?:[.,;(\n] |{WEARS}|under )|(?!'s ).* (?:her|his) )"
    rf"{CHAIN}(?:under an? )?(?:(?!(?:{'|'.join(words.FUNCTION_WORDS)}) )[\w-]+ ){{0,2}}$",
    re.DOTALL,
)
FURTHEST = 400  # characters from a name
UNNAMED = re.compile(r"(?i)\W*(?:s?he\b|(?:an?|the)(?: (?!with\b|in\b)[\w-]+){1,2})")
ENDS = re.compile(r"$|[.,;:!?)\n] |and |(?:at|on|in|by|under|near) (?!her |his )")
# After "with blue eyes" a verb may follow too. After ", blue eyes" they may be anyone's.
VERB = re.compile(r"\w{3,}(?:ing|s) ")


def owner_of(
    prompt: str, mention: Mention, things: Sequence[Mention], canon: Canon
) -> tuple[str, bool]:
    """Whose it most likely is, or "", and whether that is sure."""
    names = [it for it in canon.lore.find_names(prompt) if it[2].name in canon.cast]
    colour = it.families if (it := mention.qualities.get("colour")) else ()
    if mention.word == "eye" or (mention.noun == "eyes" and "red" in colour):
        return "", False  # A bruise and a night of tears change no one's eye colour.
    if mention.word.endswith("ed"):  # "Blue-eyed Mara", but not "a blue-eyed baker"
        name = next((it.name for at, _, it in names if at == mention.end + 1), "")
        return name, bool(name)
    if not names and len(canon.cast) == 1 and (subject := UNNAMED.match(prompt)):
        # The shot list says who "a figure" is.
        names = [(0, subject.end(), it) for it in map(canon.lore.named, canon.cast) if it]
    if not (earlier := [it for it in names if it[1] <= mention.start]):
        return "", False
    marks = {it.start: (it.end, "# ") for it in things} | {a: (b, "@ ") for a, b, _ in earlier}
    before, end = "", 0
    for token in tokens(prompt[: mention.start]):
        if token.start >= end:
            end, shown = marks.get(token.start, (0, f"{token.word} "))
            before += shown
    last = before.rfind("@ ")
    since, after = before[last:], "".join(f"{it.word} " for it in tokens(prompt[mention.end :])[:2])
    if len(since) > FURTHEST:
        return "", False
    linked = (IN_COMPANY if canon.cast[1:] else ALONE).search(before, max(0, last - 20))
    if linked and not (canon.cast[1:] and re.search(" (?:her|his) ", since)):
        closed = ENDS.match(after) or (VERB.match(after) and "," not in since)
        # "Mara's brown coat" may be another of hers, on a peg.
        closed = closed and not (since.startswith("@ 's") and mention.noun not in words.BODY)
        return earlier[-1][2].name, bool(closed and canon.lore.find_names(prompt))
    likely = LIKELY.match(since) and not {*since.split()} & {*words.BEINGS, "who", "whose"}
    return earlier[-1][2].name if likely else "", False

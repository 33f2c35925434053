"""The looks that lore can ask for, so that the pixel checks do not take them for faults."""

import re
from enum import StrEnum


class Look(StrEnum):
    DARK = "dark"
    BRIGHT = "bright"
    HARSH = "high contrast"
    FLAT = "low contrast"
    TINTED = "colour cast"
    SOFT = "soft focus"
    FLICKER = "flicker"
    DRIFT = "drift"


WORDS = {
    Look.DARK: r"dark(?:ness)?(?! (?:hair|eye|skin|blue|green|red|brown))|night(?:time|s)?|noir"
    r"|low (?:key|light)|nocturnal|moonlit|candlelit|dim(?:ly)?|under ?expos\w+|gloomy?"
    r"|pitch black",
    Look.BRIGHT: r"high key|over ?expos\w+|white (?:background|backdrop|paper)|whiteout|snow\w*"
    r"|line art|blown out|bleached",
    Look.HARSH: r"high contrast|silhouettes?|noir|line art|chiaroscuro|clipp\w+|styli[sz]ed",
    Look.FLAT: r"low contrast|fog(?:gy)?|misty?|haz[ey]|washed out|faded|pastel|styli[sz]ed",
    Look.TINTED: r"colou?r casts?|(?:red|green|blue|warm|cold|cool) (?:cast|wash|light\w*|grad\w+)"
    r"|tint(?:ed|s)?|sepia|monochrom\w+|duotone|neon|underwater|moonlit|candlelit|firelit"
    r"|golden hour|styli[sz]ed",
    Look.SOFT: r"soft focus|blur(?:red|ry)?|dream(?:y|like)|fog(?:gy)?|misty?|out of focus",
    Look.FLICKER: r"flicker\w*|strob\w+|lightning",
    Look.DRIFT: r"drift|fades?|time ?lapse",
}
# What follows one of these, to the end of the clause, is ruled out rather than asked for.
RULED_OUT = re.compile(
    r"\b(?:no|not|never|avoid\w*|without|nothing|don't|forbid\w*)\b.*?(?=\bbut\b|$)"
)
DISALLOWED = re.compile(
    r"\b(?:not|never) (?:be )?(?:allowed|permitted|ok\w*|acceptable|wanted)\b"
    r"|\b(?:forbidden|banned|disallowed|unacceptable)\b|: (?:false|no|none|off)$"
)


def looks_in(text: str) -> frozenset[Look]:
    clauses = re.split(r"[.;\n]", re.sub(r"[-_]", " ", text.lower()))
    asked = ". ".join(RULED_OUT.sub("", c) for c in clauses if not DISALLOWED.search(c.strip()))
    return frozenset(look for look in Look if re.search(rf"\b(?:{WORDS[look]})\b", asked))

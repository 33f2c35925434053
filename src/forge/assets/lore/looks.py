"""The looks that lore or a shot can ask for, which the pixel checks then take for no fault."""

import re
from enum import StrEnum

from forge.assets.lore.vocabulary import NOUNS, QUALITIES


class Look(StrEnum):
    DARK = "dark"
    BRIGHT = "bright"
    HARSH = "high contrast"
    FLAT = "low contrast"
    TINTED = "colour cast"
    SOFT = "soft focus"
    FLICKER = "flicker"
    DRIFT = "drift"


NIGHT = (
    r"(?:mid)?night(?:time|s|fall)?|dusk|twilight|(?:moon|star|candle|fire|lamp|torch)li(?:gh)?t"
)
WORDS = {
    Look.DARK: rf"{NIGHT}|dark(?:ness|ened)?(?! (?:{'|'.join([*NOUNS, *QUALITIES['colour']])})\b)"
    r"|noir|low (?:key|light)|nocturnal|dim(?:ly)?|under ?expos\w+|gloomy?|unlit|shadowy"
    r"|pitch black|black (?:background|backdrop)|chiaroscuro|silhouettes?|blackout",
    Look.BRIGHT: r"high key|over ?expos\w+|white (?:background|backdrop|paper)|whiteout|snow\w*"
    r"|line art|blown out|bleached|blizzard|blinding|watercolou?r|sketch",
    Look.HARSH: r"high contrast|silhouettes?|noir|line art|chiaroscuro|clipp\w+|styli[sz]ed"
    r"|backlit",
    Look.FLAT: r"low contrast|fog(?:gy)?|misty?|haz[ey]|washed out|faded|pastel|styli[sz]ed"
    r"|overcast|underwater|blizzard|(?:sand|dust) ?storm",
    Look.TINTED: rf"{NIGHT}|(?:{'|'.join(QUALITIES['colour'])}|warm|cold|cool|colou?r)"
    r" (?:casts?|wash|light\w*|grad\w+|glow|tones?|hour|palette)|tint(?:ed|s)?|sepia|monochrom\w+"
    r"|duotone|neon|underwater|sunset|sunrise|dawn|infrared|styli[sz]ed",
    Look.SOFT: r"soft focus|blur(?:red|ry)?(?! back)|dream(?:y|like)|fog(?:gy)?|misty?|out of focus"
    r"|defocus\w*|long exposure",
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

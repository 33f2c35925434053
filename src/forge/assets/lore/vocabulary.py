"""The English that the auditor can compare. Two words agree when they share a family."""


def _families(table: str) -> dict[str, frozenset[str]]:
    """From lines of `family other words`, each word's families."""
    found: dict[str, frozenset[str]] = {}
    for line in table.strip().splitlines():
        family, *_ = members = line.split()
        for word in members:
            found[word] = found.get(word, frozenset()) | {family}
    return found


def family(word: str) -> str:
    return min(NOUNS.get(word) or NOUNS.get(word.removesuffix("s")) or {word})


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


QUALITIES = {
    "colour": _families("""
        red crimson scarlet ruby maroon burgundy auburn ginger copper rust reddish vermilion
        orange ginger copper rust amber coral
        yellow gold golden blonde blond amber mustard flaxen platinum sandy ochre yellowish
        green emerald jade olive lime teal turquoise mint greenish
        blue navy azure sapphire cobalt cyan teal turquoise indigo cerulean bluish
        purple violet lavender lilac indigo magenta mauve plum
        pink magenta fuchsia coral
        brown chestnut auburn brunette tan bronze chocolate khaki beige sandy brownish olive
        hazel
        black raven ebony obsidian charcoal
        grey gray silver silvery charcoal slate ashen platinum greying graying
        white ivory cream platinum snowy beige
    """),
    "length": _families("""
        long waist-length floor-length shoulder-length
        short cropped close-cropped bobbed buzzed shoulder-length
        bald shaved shaven
    """),
    "texture": _families("""
        curly wavy frizzy coiled
        straight
    """),
    "side": _families("""
        left
        right
    """),
}
# Writers and vision models alike mix these up, so they get the benefit of the doubt.
LOOKS_LIKE = {
    "eyes": {"hazel": {"green", "brown"}, "brown": {"black", "hazel"}, "green": {"hazel"}},
    "hair": {"grey": {"white"}, "white": {"grey"}, "red": {"orange"}},
}
# Among these, a name such as "auburn" or "honey-brown" may be meant either way.
NEAR_COLOURS = _families("""
    red orange yellow brown
    purple red pink
    blue purple black
    white yellow grey
    black grey brown
""")

BODY = _families("""
    eyes eye eyed iris irises
    hair haired braid braids ponytail curls locks
    skin skinned complexion
    beard bearded moustache mustache
    fur furred
    scales scaled
    wings winged
    scar scars
    tattoo tattoos
    eyepatch
""")
# Of these, a character wears one at a time, so naming another contradicts the lore.
GARMENTS = _families("""
    coat jacket overcoat raincoat trenchcoat greatcoat parka oilskin duster
    jacket coat blazer
    cloak cape
    dress gown ballgown frock
    robe robes kimono
    armour armor breastplate chainmail
    suit tuxedo spacesuit jumpsuit
    uniform
    tunic
    sweater jumper hoodie cardigan
""")
ACCESSORIES = _families("""
    shirt blouse t-shirt
    trousers pants jeans
    skirt
    vest waistcoat
    boots shoes
    hat cap beret
    helmet
    hood
    scarf
    gloves
    belt
    glasses spectacles
    mask
    apron
    clothes clothing outfit costume attire
""")
WEAPONS = _families("""
    sword longsword broadsword katana sabre saber rapier cutlass blade
    dagger knife blade
    bow longbow
    crossbow
    axe battleaxe hatchet
    spear lance trident
    staff
    hammer warhammer mace
    gun pistol revolver rifle blaster shotgun
""")
NOUNS = BODY | GARMENTS | ACCESSORIES | WEAPONS
MARKS = _words("scar tattoo eyepatch beard glasses wings")
COUNTED = _words("fingers arms legs heads eyes wings tails horns")

SHADES = _words("""
    dark light pale deep bright vivid icy ice piercing dull rich soft warm cold very jet sky sea
    forest steel blood snow ash strawberry midnight royal electric striking intense brilliant
""")
FILLERS = SHADES | {"a", "an", "and"}
NEGATIONS = _words("no not never without nor non instead than avoid isn aren formerly once")
FUNCTION_WORDS = NEGATIONS | _words("""
    a an the her his their its my your our this that these those with in on at of by for from to
    into onto over under near behind beside across through against as and or but while is are
    was were has have had wears wearing wear dressed she he they it who whose which
""")
# After one of these, the noun before it is only a modifier: a red hair ribbon is not red hair.
COMPOUNDS = _words("""
    ribbon band clip tie pin shadow patch liner makeup mask level contact rack hook hanger button
    buttons collar pocket lining hilt shop dryer brush
""")
BEINGS = _words("""
    man woman boy girl child kid baby stranger guard soldier knight merchant sailor friend enemy
    rival mother father sister brother son daughter twin companion crowd people men women children
    villager vendor king queen captain lady gentleman figure person someone statue doll ghost
    cat kitten dog puppy wolf fox horse bird owl crow dragon monster creature beast demon robot
    snake tiger lion bear deer guards soldiers strangers cats dogs wolves fisherman waiter priest
""")
TITLES = _words("""
    captain doctor dr mr mrs ms miss sir lady lord king queen prince princess old young little
    professor commander general sergeant agent detective van von de la
""")
NUMBERS = {
    word: number
    for number, word in enumerate(
        "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
    )
}

import pytest

from forge.assets import load_lore
from forge.assets.lore.canon import canon_for
from forge.errors import BadInput
from tests.assets.studio import LORE, SAMPLES


def written(tmp_path, text):
    (tmp_path / "lore").write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / "lore"


@pytest.mark.parametrize("path", [LORE, SAMPLES / "lore.json"])
def test_markdown_and_json_say_the_same(path):
    canon = canon_for(load_lore(path), "Mara in the crypt")
    colours = {
        fact.noun: fact.qualities["colour"].wording
        for fact in canon.facts
        if "colour" in fact.qualities
    }
    assert colours == {"eyes": "green", "hair": "red", "coat": "yellow"}
    assert [fact.noun for fact in canon.facts if fact.forbidden] == ["hat"]
    assert (canon.cast, canon.allowed) == (("Mara",), {"dark"})


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff## Character: Mara\r\n- **Eyes:** green\r\n",
        "##Character: Mara\n* **Eye colour**: Green.\n",
        "## Characters\n### Mara\n#### Appearance\n\u2022\xa0Eyes \u2013 green\n",
        "# Mara\n\n| Trait | Value |\n|---|---|\n| Eyes | green |\n",
        "**Character: Mara**\n\nEyes: ~~blue~~ green\n<!-- Eyes: grey -->\n",
        "## Character: Mara\nShe has green eyes. Her mother had blue eyes.\n",
        "## Character: Mara\n- **Eyes:** \uff47\uff52\uff45\uff45\uff4e\n",
        '{"Mara": {"eyeColor": "green"}}',
        '[{"name": "Mara", "eyes": {"colour": "green"}}]',
    ],
)
def test_lore_is_read_as_writers_keep_it(tmp_path, text):
    (fact,) = canon_for(load_lore(written(tmp_path, text)), "Mara").facts
    assert (fact.owner, fact.noun, fact.qualities["colour"].wording) == ("Mara", "eyes", "green")


@pytest.mark.parametrize(
    "text",
    [
        "## Cast\n| Name | Eyes | Notes |\n|-|-|-|\n| Odo | brown | - |\n| Ilsa Varga | grey | |\n",
        "| Role | Character | Eye colour |\n|-|-|-|\n| Lead | **Ilsa Varga** | grey |\n\nEyes: red",
        "# Bible\n## Dramatis personae\n### Ilsa Varga\nShe has grey eyes.\n",
        "# Bible\n## Setting\n### 1. ILSA VARGA \u2014 cartographer\n- Eyes: grey\n",
        "# Bible\n## Ilsa Varga (34)\n### Look\nEyes: grey\n",
        "## Ilsa Varga\nAnyone who has met her down at the harbour remembers her grey\neyes.\n",
        "## Ilsa Varga\nShe has grey eyes. In the flashbacks her hair is long.\n",
    ],
)
def test_a_first_name_finds_its_character_in_a_table_or_under_any_heading(tmp_path, text):
    canon = canon_for(load_lore(written(tmp_path, text)), "Ilsa at sea")
    assert [it.wording for it in canon.facts] == ["grey eyes"] and len(canon.cast) == 1


def test_a_garment_keeps_its_colour_before_its_cloth(tmp_path):
    lore = load_lore(written(tmp_path, "## Ilsa\n- Outfit: green oilskin coat\n"))
    assert [it.wording for it in canon_for(lore, "Ilsa").facts] == ["green oilskin coat"]


def test_lore_can_number_limbs(tmp_path):
    lore = load_lore(written(tmp_path, "## Creature: Oru\n- Arms: four\n"))
    assert canon_for(lore, "Oru").counts == (("arms", 4),)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "describes no character"),
        ("Some notes about the plot.", "describes no character"),
        ('{"Mara": {"eyes": "green",}}', "line 1: not valid JSON"),
        ('{"characters": [{"name": "Al", "hair": "red"}, {"eyes": "green"}]}', "has no name"),
        ("## Mara\n- Eyes: green\n## Mara\n- Eyes: blue\n", "both green eyes and blue eyes"),
        ("## Mara\n- Eyes: caf\xe9\n".encode("cp1252"), "line 2: not UTF-8"),
    ],
)
def test_lore_that_would_check_nothing_or_the_wrong_thing_is_refused(tmp_path, text, words):
    with pytest.raises(BadInput, match=words):
        load_lore(written(tmp_path, text))

import pytest

from forge.assets import load_shots
from forge.errors import BadInput
from tests.assets.studio import SAMPLES


def loaded(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return load_shots(tmp_path / name)


@pytest.mark.parametrize("name", ["shots.csv", "shots.json", "shots.jsonl"])
def test_the_three_formats_say_the_same(name):
    shots = load_shots(SAMPLES / name)
    assert [(s.shot_id, s.prompt, s.characters, s.overrides, s.seed) for s in shots] == [
        ("007", "Mara at the café, green eyes", ("Mara",), {}, 12),
        ("ball", "Mara in a purple gown", ("Mara", "Tobin"), {"Mara.outfit": "purple gown"}, None),
        ("pier", "A figure with blue eyes", ("Tobin",), {}, 4500),
    ]


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffShot ID,Description\r\n1,"a pier, at dawn"\r\n,\r\n',
        "Episode 2\n\nshot_id;prompt;\n1;a pier, at dawn;\n",
        "shotId\tprompt\n 1 \ta pier, at dawn\nshotId\tprompt\n",
        '{"shot_id": 1, "prompt": "a pier, at dawn", "image": null}',
    ],
)
def test_a_list_is_read_as_spreadsheets_save_it(tmp_path, text):
    (shot,) = loaded(tmp_path, "shots.txt", text)
    assert (shot.shot_id, shot.prompt, shot.image) == ("1", "a pier, at dawn", None)


def test_an_image_lies_beside_the_list_and_other_columns_are_kept(tmp_path):
    (shot,) = loaded(tmp_path, "s.csv", "shot_id,prompt,image,Steps\n1,a pier,in/1.png,30\n")
    assert (shot.image, shot.columns) == (tmp_path / "in" / "1.png", {"steps": "30"})


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("s.csv", "", "holds no shots"),
        ("s.csv", "id,prompt\n1,a pier\n", "no header with the columns shot_id"),
        ("s.csv", "shot_id,prompt\n1,a pier, at dawn\n", "line 2: 3 cells under 2 columns"),
        ("s.csv", 'shot_id,prompt\n1,"a pier\n2,a boat\n', "line 2: a quotation mark"),
        ("s.csv", "shot_id,prompt\nA,x\na,y\n", "line 3: line 2 has the shot_id"),
        ("s.csv", "shot_id,prompt,seed\n1,x,1.2E+15\n", "seed of 1 must be a whole number"),
        ("s.jsonl", '{"shot_id": 1, "prompt": "x"}\n{"shot_id": 2}\n', "line 2: .* no prompt"),
        ("s.jsonl", '// shots\n{"shot_id": 1, "prompt": "x"}\n', "line 1: not valid JSON"),
        ("s.json", '["a pier"]', "shot 1: a shot must be an object"),
        ("s.json", '[{"shot_id": 1, "prompt": "x", "characters": 3}]', "characters must be"),
        ("s.json", '[{"shot_id": 1, "prompt": "x", "overrides": 3}]', "overrides must be"),
        ("s.json", '[{"shot_id": 1, "prompt": "\\ud83d"}]', "surrogate"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, name, text, words):
    with pytest.raises(BadInput, match=words):
        loaded(tmp_path, name, text)

import pytest

from forge.errors import BadInput
from forge.model import language_model, vision_model

URL = "http://127.0.0.1:8000/v1"


@pytest.fixture
def configure(monkeypatch):
    return lambda **variables: [monkeypatch.setenv(*pair) for pair in variables.items()]


def test_nothing_is_configured_by_default():
    assert (language_model(), vision_model()) == (None, None)


def test_the_environment_wins_over_the_file(own_home, configure):
    (own_home / "forge.toml").write_text(f'[model]\nname = "a"\nurl = "{URL}/"\nretries = 0\n')
    configure(FORGE_MODEL="b", FORGE_MODEL_KEY="secret\n")
    model = language_model()
    assert (model.name, model.url, model.key, model.retries) == ("b", URL, "secret", 0)
    assert "secret" not in repr(model)


def test_the_kimi_preset_brings_its_url_and_key(configure):
    configure(FORGE_MODEL="any", FORGE_MODEL_PRESET="kimi", MOONSHOT_API_KEY="k")
    assert (language_model().url, language_model().key) == ("https://api.moonshot.ai/v1", "k")


def test_a_key_goes_only_to_its_own_server(configure):
    configure(
        FORGE_VISION_MODEL="v", FORGE_MODEL_URL=URL, FORGE_MODEL_KEY="k", MOONSHOT_API_KEY="m"
    )
    assert (language_model(), vision_model().key) == (None, "k")
    configure(FORGE_VISION_MODEL_URL="http://127.0.0.1:8001/v1")
    assert vision_model().key == ""
    configure(FORGE_VISION_MODEL_KEY="own")
    assert vision_model().key == "own"


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"FORGE_MODEL_URL": ""}, "has no server"),
        ({"FORGE_MODEL": ""}, "no model"),
        ({"FORGE_MODEL_URL": "localhost:8000"}, "FORGE_MODEL_URL .* http or https"),
        ({"FORGE_MODEL_URL": "http://me:hunter2@127.0.0.1/v1"}, "no password"),
        ({"FORGE_MODEL_PRESET": "kimmy"}, "one of: kimi"),
        ({"FORGE_MODEL_PRESET": "kimi"}, "MOONSHOT_API_KEY"),
        ({"FORGE_MODEL_TIMEOUT": "soon"}, "FORGE_MODEL_TIMEOUT"),
        ({"FORGE_MODEL_KEY": "hunter2\u200b"}, "character"),
    ],
)
def test_a_mistake_is_named_without_its_secret(configure, variables, words):
    configure(**{"FORGE_MODEL": "a", "FORGE_MODEL_URL": URL, **variables})
    with pytest.raises(BadInput, match=words) as raised:
        language_model()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("key", "words"), [("api_key", "FORGE_MODEL_KEY"), ("nam", "mean name")])
def test_the_file_holds_no_key_and_no_unknown_setting(own_home, key, words):
    (own_home / "forge.toml").write_text(f'[model]\n{key} = "x"\n')
    with pytest.raises(BadInput, match=words):
        language_model()

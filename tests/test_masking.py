import io
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forge.masking import Masker
from forge.model import mask
from forge.stack.monitor.sampler import masked_labels
from tests.made_up import KEYS, PLACES, PRIVATE_KEY, chars

SECRETS = Masker.of("abab", "abba-long")


class Pipe(io.BytesIO):
    """Gives what was written a few bytes at a time."""

    def __init__(self, text, size):
        super().__init__(text.encode())
        self._size = size

    def read1(self, _):
        return self.read(self._size)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "b", "abab", "abba-long", "\n"])).map("".join), st.integers(1, 9)
)
def test_a_log_is_masked_the_same_however_it_arrives(tmp_path_factory, text, size):
    log = tmp_path_factory.mktemp("log") / "log"
    SECRETS.copy(Pipe(text, size), log)
    assert log.read_text() == SECRETS(text)


def test_a_secret_is_masked_in_a_url_in_json_and_line_by_line():
    secrets = Masker.of('p@ss "word"', "first line\nsecond line", "on")
    text = 'db://a:p%40ss%20%22word%22@h {"p": "p@ss \\"word\\""} second line, on'
    assert secrets(text) == 'db://a:[secret]@h {"p": "[secret]"} [secret], on'


def test_labels_are_masked_but_not_those_that_a_verdict_rests_on():
    labels = {"service": "abab", "zone": "abab", "dsn": "a:abab@h"}
    assert masked_labels(labels, SECRETS, ["zone"]) == labels | {"dsn": "a:[secret]@h"}


def test_masking_twice_changes_nothing():
    masker = Masker.of("secret")
    assert masker(masker("a secret")) == "a [secret]"


def test_a_short_model_key_is_masked_and_a_stand_in_for_one_is_not():
    assert mask("hunt3r2, none, ollama", "hunt3r2", "none", "ollama") == "[key], none, ollama"


def test_a_name_marks_a_secret_unless_the_value_is_a_short_word_or_number():
    masker = Masker.guessed({"KEY": "hunt3r2", "MAX_TOKENS": "4096", "AUTH": "true", "A": "b4sil"})
    assert masker("hunt3r2 4096 true b4sil") == "[secret] 4096 true b4sil"


@pytest.mark.parametrize("provider", KEYS)
def test_a_key_that_forge_was_never_given_is_masked(provider):
    assert Masker()(f"é \0 refused {KEYS[provider]} twice") == "é \0 refused [secret] twice"


@pytest.mark.parametrize("place", PLACES)
def test_a_secret_is_known_by_its_place(place):
    masked = Masker()(place.format(chars(18)))
    assert masked == Masker()(masked) == place.format("[secret]")


@pytest.mark.parametrize("password", ["hunter2", "PASSWORD", "p@ss:w0rd", "a/b+c=", "p%40ss", "é1"])
def test_any_password_in_a_url_is_masked(password):
    assert Masker()(f"(mysql://app:{password}@db/a)") == "(mysql://app:[secret]@db/a)"


def test_a_private_key_is_masked_line_by_line_even_without_its_end():
    first, *body, _ = (f"+{line}" for line in PRIVATE_KEY.splitlines())
    assert Masker()("\n".join([first, *body])).splitlines() == [first, *["+[secret]"] * len(body)]


@pytest.mark.parametrize(
    "text",
    [
        '+<div class="sk-fading-circle sk-circle12 sk-cube-grid-item">',
        "postgres://app:{env:DB_PASSWORD}@db postgres://app:${PASSWORD}@db redis://:$PASS@cache",
        'f"postgres://{user}:{password}@{host}" "mysql://%s:%s@%s" amqp://guest:guest@localhost',
        'f"postgres://app:{quote(settings.password)}@db" f"redis://:{words[0]}@cache"',
        "http://localhost:8080/users/@me http://host:80?mail=a@b.org git@host:org/repo.git",
        "index 4f2a9c1..9edb26e, commit c154a21f0b7d4e3a9c8b7a6d5e4f3a2b1c0d9e8f",
        "key: 123e4567-e89b-12d3-a456-426614174000",
        f'"integrity": "sha512-{chars(86)}==", "js-tokens": "^4.0.0"',
        'password = form.password1.data; token = make_token(user2); PASSWORD = "password"',
        'login(password=password2, api_key=settings.S3_API_KEY, secret=os.environ["SECRET"])',
        "max_tokens=4096 The bearer authentication failed. Basic internationalization",
        f"GIT binary patch\nliteral 40\nzc$_pwd={chars(50)}\n\n",
    ],
)
def test_innocent_text_is_left_as_it_is(text):
    assert Masker()(text) == text


@pytest.mark.parametrize("size", [1, 7, 100])
def test_a_log_is_scanned_however_it_arrives(tmp_path, size):
    text = f"a {KEYS['github']}\n{PRIVATE_KEY}b postgres://app:{chars(9)}@db"
    Masker().copy(Pipe(text, size), tmp_path / "log")
    assert (tmp_path / "log").read_text() == Masker()(text)
    assert Masker()(text).count("[secret]") == 8


def test_a_key_is_found_wherever_it_lies_in_a_long_text():
    for before in range(32_700, 32_800, 20):
        assert Masker()(" " * before + KEYS["github"]).strip() == "[secret]"


def test_ordinary_text_does_not_load_the_scanner():
    script = (
        "import sys, forge.masking as it\n"
        "it.Masker()('Deployed c154a21f0b7d4e3a9c8b7a6d5e4f3a2b1c0d9e8f to bookshelf')\n"
        "assert 'kingfisher_sdk' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

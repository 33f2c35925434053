import io

from hypothesis import given, settings
from hypothesis import strategies as st

from forge.masking import Masker
from forge.model import mask
from forge.stack.monitor.sampler import masked_labels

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

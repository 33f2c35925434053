import io

from hypothesis import given, settings
from hypothesis import strategies as st

from forge.masking import copy_masked, masked, spellings
from forge.timeline.file import Timeline

SECRETS = spellings(["abab", "abba-long"])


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
    copy_masked(Pipe(text, size), log, SECRETS)
    assert log.read_text() == masked(text, SECRETS)


def test_a_secret_is_masked_in_a_url_in_json_and_line_by_line():
    secrets = spellings(['p@ss "word"', "first line\nsecond line", "on"])
    text = 'db://a:p%40ss%20%22word%22@h {"p": "p@ss \\"word\\""} second line, on'
    assert masked(text, secrets) == 'db://a:[secret]@h {"p": "[secret]"} [secret], on'


def test_a_timeline_masks_labels_but_not_those_that_decide_the_scope(tmp_path):
    alert = {"labels": {"service": "abab", "dsn": "a:abab@h"}, "state": "firing"}
    event = Timeline(tmp_path / "timeline", SECRETS).append("sample", alerts=[alert])
    assert event["alerts"][0]["labels"] == {"service": "abab", "dsn": "a:[secret]@h"}
    assert "a:abab" not in (tmp_path / "timeline").read_text()

import pytest

from forge import notify
from forge.errors import BadInput
from tests.lessons.inbox import inbox_at


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path))
    monkeypatch.delenv("FORGE_NOTIFY_URL", raising=False)
    return tmp_path


@pytest.fixture
def inbox():
    with inbox_at() as server:
        yield server


def test_no_url_is_neither_success_nor_failure():
    assert notify.send("t", "b").status == "unconfigured"


def test_every_url_gets_the_notice_once(inbox, home, monkeypatch):
    monkeypatch.setenv("FORGE_NOTIFY_URL", f"{inbox.url}/a")
    (home / "forge.toml").write_text(f'[notify]\nurls = ["{inbox.url}/a", "{inbox.url}/b"]\n')
    assert notify.send("Title", "<b>`é`</b>", warning=True).status == "delivered"
    assert sorted(inbox.paths) == ["/a", "/b"]
    got = inbox.messages[0]
    assert (got["title"], got["message"], got["type"]) == ("Title", "<b>`é`</b>", "warning")


def test_a_refusal_is_reported_without_the_url(inbox, monkeypatch, capfd):
    inbox.status = 500
    monkeypatch.setenv("FORGE_NOTIFY_URL", f"{inbox.url}/s3cret")
    result = notify.send("t", "b")
    assert result == notify.Delivery("failed", "FORGE_NOTIFY_URL did not take the message")
    assert "s3cret" not in "".join(capfd.readouterr())


def test_one_bad_url_fails_the_delivery_but_not_the_others(inbox, home):
    (home / "forge.toml").write_text(f'[notify]\nurls = ["nosuch://s3cret", "{inbox.url}"]\n')
    result = notify.send("t", "b")
    assert result.detail == "URL 1 in forge.toml is not a URL that Apprise knows"
    assert (result.status, [m["type"] for m in inbox.messages]) == ("failed", ["info"])


@pytest.mark.parametrize("line", ['url = "x://s3cret"', 'urls = [1, "x://s3cret"]'])
def test_bad_settings_are_named_without_the_url(home, line):
    (home / "forge.toml").write_text(f"[notify]\n{line}\n")
    with pytest.raises(BadInput, match="urls") as refusal:
        notify.send("t", "b")
    assert "s3cret" not in str(refusal.value)

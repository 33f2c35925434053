import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from forge import store
from forge.errors import BadInput


def test_a_windows_file_reads_like_a_clean_one(tmp_path):
    path = tmp_path / "a.toml"
    path.write_bytes('\ufeffname = "é"\r\n'.encode())
    assert store.read_toml(path) == {"name": "é"}


def test_bad_bytes_are_refused_by_line(tmp_path):
    path = tmp_path / "a.toml"
    path.write_bytes(b"a = 1\nb = '\xe9'\n")
    with pytest.raises(BadInput, match="line 2: not UTF-8"):
        store.read_text(path)


def test_a_write_keeps_the_mode_and_the_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    store.write_atomic(link, "new")
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "real"]


def test_locked_writers_lose_nothing(tmp_path):
    path = tmp_path / "count.json"
    store.write_json(path, 0)

    def add(_):
        with store.locked(path):
            store.write_json(path, store.read_json(path) + 1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(40)))
    assert json.loads(path.read_text()) == 40


def test_a_later_format_is_refused_by_name(tmp_path):
    with pytest.raises(BadInput, match="record_version 2, and this Forge reads up to 1"):
        store.require_version({"record_version": 2}, "record_version", 1, tmp_path)

import json
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("list.toml", "a = " + "[" * 2000 + "]" * 2000, "more than 100 deep"),
        ("table.toml", "a = " + "{a = " * 101 + "1" + "}" * 101, "more than 100 deep"),
        ("key.toml", "a = 1\nb" + ".b" * 400_000 + " = 1", "line 2: a key is nested"),
        ("header.toml", "[[ a" + " . 'a'" * 100_000 + "]]", "a key is nested"),
        ("inline.toml", "a = {b = 1, c" + '."\\""' * 100_000 + " = 1}", "a key is nested"),
        ("number.toml", "a = " + "1" * 9000, "308 digits"),
        ("hex.toml", "a = 0x" + "f" * 9000, "308 digits"),
        ("long.toml", "#" * (1 << 20) + "\n", "larger than 1 MB"),
        ("list.json", "[" * 200_000, "more than 100 deep"),
        ("number.json", "[-" + "1" * 400 + "]", "308 digits"),
    ],
    ids=lambda it: it[:12],
)
def test_a_file_past_a_limit_is_refused_by_name(tmp_path, name, text, said):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=f"{name}.* {said}"):
        (store.read_toml if path.suffix == ".toml" else store.read_json)(path)


def test_a_file_at_the_limits_is_read():
    assert store.parsed(json.loads, "[" * 100 + "]" * 100, "it")
    assert store.parse_toml("a" + ".a" * 31 + f' = ["{"1." * 99}", 0xff]', "it")


def test_a_small_file_takes_little_memory(tmp_path):
    (path := tmp_path / "small").write_text("x")
    tracemalloc.start()
    store.read_bytes(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_a_pipe_is_read_but_never_waited_for_or_replaced(tmp_path):
    reading, writing = os.pipe()
    os.write(writing, b"piped")
    os.close(writing)
    assert store.read_text(Path(f"/dev/fd/{reading}")) == "piped"
    os.close(reading)
    os.mkfifo(idle := tmp_path / "idle")
    with pytest.raises(BadInput, match="idle: it is a pipe"):
        store.read_bytes(idle)
    with pytest.raises(BadInput, match="a device or a pipe"):
        store.write_atomic(idle, "x")
    with pytest.raises(BadInput, match="/dev/zero is larger than 1 MB"):
        store.read_toml(Path("/dev/zero"))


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

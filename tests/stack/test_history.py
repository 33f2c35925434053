"""Patches as people save them."""

import pytest

from forge.errors import BadInput
from forge.faults.injection import Injection, load_use_case
from forge.stack.git import history
from forge.stack.git.repository import Repository


def faulty_settings(shop, tmp_path, change):
    patch = shop / "scenarios/cache-off/fault.patch"
    patch.write_bytes(change(patch.read_bytes()))
    use_case = load_use_case(str(shop))
    history.build_origin(use_case, tmp_path / "origin")
    repository = Repository(tmp_path / "origin")
    fault = Injection.of(use_case.scenario(None)).commit(repository).faulty
    return repository.git("show", f"{fault}:settings.py")


def test_a_patch_saved_on_windows_applies(shop, tmp_path):
    def on_windows(patch):
        return b"\xef\xbb\xbf" + patch.replace(b"\n", b"\r\n").rstrip()

    assert faulty_settings(shop, tmp_path, on_windows) == b"CACHE = False\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda patch: b"", "is empty"),
        (lambda patch: patch.replace(b"\n", b" \n"), "end in spaces"),
        (lambda patch: patch.decode().encode("utf-16"), "is it UTF-16"),
    ],
)
def test_a_damaged_patch_is_refused_with_the_cause(shop, tmp_path, change, message):
    with pytest.raises(BadInput, match=message):
        faulty_settings(shop, tmp_path, change)

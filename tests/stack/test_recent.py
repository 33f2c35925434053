"""A history that the seed shuffles."""

import pytest

from forge.errors import BadInput
from forge.faults.injection import Injection, load_use_case
from forge.stack.git import history, recent
from forge.stack.git.repository import Repository
from tests.driver import edit

FORMAT_PATCH = """From 5d1c0ffee5d1c0ffee5d1c0ffee5d1c0ffee5d1c Mon Sep 17 00:00:00 2001
From: =?UTF-8?q?=C3=89quipe=20{n}?= <team{n}@example.com>
Date: Tue, 1 Dec 2026 10:00:00 +0000
Subject: [PATCH {n}/9] Count up to {n}, with a subject that is long enough for git
 to fold it

Because of the café.
---
 {file} | 2 +-

diff --git a/{file} b/{file}
--- a/{file}
+++ b/{file}
@@ -1 +1 @@
-{before}
+{after}
"""


@pytest.fixture
def told(shop, tmp_path):
    edit(shop / "stack.toml", "[workspace]", '[workspace]\nrecent = "recent"')
    (shop / "recent").mkdir()
    changes = [(f"{n}.txt", "old", "new") for n in range(7)]
    changes += [("0.txt", "older", "old"), ("settings.py", "CACHE = None", "CACHE = True")]
    for n, (file, before, after) in enumerate(changes):
        (shop / f"recent/{n}.patch").write_text(
            FORMAT_PATCH.format(n=n, file=file, before=before, after=after)
        )
        if after == "new":
            (shop / "app" / file).write_text("new\n")

    def tell(seed):
        use_case = load_use_case(str(shop))
        history.build_origin(use_case, tmp_path / "origin")
        repository, scenario = Repository(tmp_path / "origin"), use_case.scenario(None)
        plain = repository.tree_of(Injection.of(scenario).commit(repository).faulty)
        assert (
            repository.tree_of(
                recent.retell(repository, use_case, seed, Injection.of(scenario).commits)
            )
            == plain
        )
        log = repository.git("log", "-z", "--format=%ct|%an|%s|%b|%T").decode().split("\0")[:-1]
        times = [int(it.split("|")[0]) for it in log]
        assert times == sorted(times, reverse=True)
        assert len({it.split("|")[-1] for it in log}) == len(log), "a commit is empty"
        return [tuple(it.split("|")[1:4]) for it in log]

    return tell


def test_a_seed_repeats_its_history_and_others_differ(told):
    histories = [told(seed) for seed in (1, 1, 2, 3, 4)]
    assert histories[0] == histories[1] and len(set(map(tuple, histories))) == 4
    for commits in histories:
        assert ("Service Team", "Tidy the settings", "") in commits
        assert "Équipe 8" not in {it[0] for it in commits}, "it changes the fault's own file"


def test_a_commit_keeps_its_author_and_message(told):
    subject = "Count up to 1, with a subject that is long enough for git to fold it"
    assert ("Équipe 1", subject, "Because of the café.\n") in told(1)


def test_files_saved_on_windows_give_the_same_history(told, shop):
    clean = told(1)
    for path in (shop / "recent").iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert told(1) == clean


def test_a_bare_diff_is_refused_by_name(told, shop):
    (shop / "recent/bare.patch").write_text("--- a/0.txt\n+++ b/0.txt\n")
    with pytest.raises(BadInput, match=r"bare\.patch needs a Subject line"):
        told(1)

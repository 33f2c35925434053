"""Live mode stores no responder's secret either, and its state moves with its home."""

import shutil
import subprocess

import pytest

from tests.drill.test_secrets import SECRET, SUBMITS, TALKS, holding
from tests.driver import Forge, agent
from tests.watch.production import MEND
from tests.watch.watcher import Watcher


@pytest.mark.sandbox
def test_a_fix_waits_through_a_move_and_no_file_holds_the_secret(production, tmp_path):
    (before := tmp_path / "a").mkdir()
    till, after = production.use_case(before), tmp_path / "b"
    options = "--poll", "--pass-env", "WORD", *agent(f"KEY=$WORD; {TALKS}; {MEND}; {SUBMITS}")
    with Watcher(Forge(before / "home"), till, *options, WORD=SECRET) as watch:
        waiting = watch.reaches("awaiting_approval")
    shutil.move(before, after)
    forge, till = Forge(after / "home"), after / till.relative_to(before)

    assert [it["id"] for it in forge.json("watch", till, "--list")] == [waiting["id"]]
    entry = forge.json("review", "show", waiting["review_id"])
    assert str(before) not in str(entry) and "With [secret]" in entry["report"]
    subprocess.run(["git", "-C", entry["repository"], "rev-parse", entry["branch"]], check=True)
    with Watcher(forge, till, *options, WORD=SECRET) as watch:
        watch.decide(waiting)
        ended = watch.reaches("unverified")
    assert watch.record(ended)["learned"] and (forge.home / "LESSONS.md").exists()
    assert holding(forge.home) == []

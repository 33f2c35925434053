"""Stacks that lose a part at the worst moment. None is really started."""

import threading

from forge.campaign.folder import CampaignFolder
from forge.drill.stacks import pool
from forge.drill.stacks.handle import StackHandle
from forge.drill.stacks.state import StackState
from forge.faults.injection import load_use_case
from forge.incident.progress import Progress


def test_one_that_dies_just_before_its_run_is_started_again(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path))
    monkeypatch.setattr(StackHandle, "up", lambda *_: starts.append(1))
    starts = []

    def do(stack, piece):
        return stack.require_up() if len(starts) == 1 else piece

    assert list(pool.spread(load_use_case(str(shop)), ["done"], do, 1, tmp_path)) == ["done"]


def test_a_run_that_could_not_be_opened_gets_no_other_first_line(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path))
    (run := tmp_path / "runs/unopened").mkdir(parents=True)
    with StackHandle.claim(load_use_case(str(shop)), Progress()) as stack:
        StackState("arming", "cache-off", None, "runs/unopened").write(stack.layout)
        (worker := threading.Timer(0.1, lambda: None)).start()
        pool._stop({worker: stack})
    assert list(run.iterdir()) == []
    (run / "timeline.jsonl").touch()
    CampaignFolder(tmp_path).close_open_runs()
    assert (run / "timeline.jsonl").read_text() == ""

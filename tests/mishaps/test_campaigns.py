"""A campaign on two stacks meets each mishap, and still ends with one verdict for each run."""

import json
import signal

import pytest

from tests.driver import until
from tests.mishaps.test_runs import HELPERS, cue

CAMPAIGN = 'use_case = "shop"\nrepeats = 3\nretries = 5\n[responders.reference]\n'
SIGNALS = {"kill -9": signal.SIGKILL, "ctrl-c": signal.SIGINT}


@pytest.mark.extended
@pytest.mark.parametrize("event", ["baseline", "deployed"])
@pytest.mark.parametrize("mishap", [*SIGNALS, *HELPERS, "full disk"])
def test_a_campaign_goes_on_after(request, installed, shop, tmp_path, mishap, event):
    forge = request.getfixturevalue("cramped" if mishap == "full disk" else "forge")
    (file := tmp_path / "campaign.toml").write_text(CAMPAIGN)
    run = "campaign", "run", file, "--out", forge.home / "out", "--jobs", "2"

    def timelines():
        return sorted(forge.files.glob("out/runs/*/timeline.jsonl"))

    command = forge.start(*run)
    awaited = f'"kind":"{cue(mishap, event)}"'
    until(lambda: any(awaited in path.read_text() for path in timelines()))
    if mishap == "full disk":
        with forge.full():
            said = command.communicate()[1]
    else:
        if mishap in SIGNALS:
            command.send_signal(SIGNALS[mishap])
        else:
            until(lambda: [it.kill() for it in forge.matching(HELPERS[mishap])])
        said = command.communicate()[1]

    assert "Traceback" not in said, said
    ending = {"kill -9": -9, "ctrl-c": 130, "full disk": 3}.get(mishap, 0)
    assert command.returncode == ending, said
    if mishap != "kill -9":
        assert forge.processes() == []
    reference = forge.json(*run, expect=0)["responders"]["reference"]
    assert (reference["runs"], reference["passed"]) == (3, 3) and reference["errors"] >= 1
    assert forge.processes() == []
    begun = (path for path in timelines() if b"\n" in path.read_bytes())
    verdicts = [json.loads(it.with_name("record.json").read_text())["verdict"] for it in begun]
    assert len(verdicts) == 3 + reference["errors"]
    assert forge.json("campaign", "verify", forge.home / "out", expect=0)["unjudged"] == 0

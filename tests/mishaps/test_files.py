"""The ledger and an asset batch, on a full disk and under signals."""

import json
import shlex
import signal
import sys

import psutil
import pytest

from tests.driver import Forge, until

LOG = ("lessons", "log", "--id", "disk", "--title", "The disk filled")
SHOTS = [{"shot_id": f"s{n}", "prompt": f"A harbour at noon, take {n}"} for n in range(3)]
# Draws noise, which passes the audit. While `hold` exists, the last shot waits half-written.
RENDERER = """
import json, os, sys, time
from PIL import Image
job = json.load(sys.stdin)
if job["prompt"].endswith("2") and os.path.exists(sys.argv[1]):
    open(job["output"], "wb").write(b"half")
    open(sys.argv[1], "w").write(str(os.getpid()))
    while os.path.exists(sys.argv[1]):
        time.sleep(0.02)
Image.frombytes("L", (128, 128), os.urandom(128 * 128)).convert("RGB").save(job["output"], "PNG")
"""


@pytest.mark.sandbox
def test_a_full_disk_leaves_the_ledger_whole(cramped):
    cramped(*LOG, expect=0)
    before = (cramped.files / "LESSONS.md").read_bytes()
    with cramped.full():
        assert "No space left" in cramped(*LOG, expect=3).stderr
    assert (cramped.files / "LESSONS.md").read_bytes() == before
    cramped(*LOG, expect=0)
    assert cramped.json("lessons", "list")[0]["seen_count"] == 2


@pytest.mark.parametrize("mishap", ["kill -9", "ctrl-c", "renderer lost", "full disk"])
@pytest.mark.sandbox
def test_a_batch_goes_on_after(mishap, request, tmp_path):
    forge = (
        request.getfixturevalue("cramped") if mishap == "full disk" else Forge(tmp_path / "home")
    )
    (shots := tmp_path / "shots.json").write_text(json.dumps(SHOTS))
    (hold := tmp_path / "hold").touch()
    renderer = shlex.join([sys.executable, "-c", RENDERER, str(hold)])
    run = "assets", "run", shots, "--out", "out", "--jobs", "1", "--renderer-cmd", renderer
    command = forge.start(*run)
    waiting = psutil.Process(int(until(hold.read_text)))
    if mishap == "full disk":
        with forge.full():
            hold.unlink()
            said = command.communicate()[1]
    else:
        victim = waiting if mishap == "renderer lost" else command
        victim.send_signal(signal.SIGINT if mishap == "ctrl-c" else signal.SIGKILL)
        command.wait()
        until(lambda: not waiting.is_running() or waiting.status() == psutil.STATUS_ZOMBIE, 10)
        hold.unlink()
        said = command.communicate()[1]

    assert command.returncode != 0 and "Traceback" not in said, said
    assert not (forge.files / "out/final/s2.png").exists()
    results = forge.json(*run, expect=0)
    assert [(it["status"], len(it["attempts"])) for it in results] == [("passed", 1)] * 3

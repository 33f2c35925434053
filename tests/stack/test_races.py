"""The supervisor watches folders and processes that may go at any moment."""

import os
import shutil
from types import SimpleNamespace

import psutil

from forge.stack import logs
from forge.stack.monitor import usage


def test_logs_are_trimmed_and_their_folder_may_go_as_it_is_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LOG_BYTES", 10)
    (folder := tmp_path / "logs").mkdir()
    (folder / "api.log").write_text("x" * 11)
    logs.trim_all(folder)
    assert (folder / "api.log").read_text().startswith("xxxxx\n[the log grew")

    def replaced_meanwhile(path):
        monkeypatch.undo()
        shutil.rmtree(folder)
        return os.scandir(path)

    monkeypatch.setattr(os, "scandir", replaced_meanwhile)
    logs.trim_all(folder)
    assert not folder.exists()


def test_a_process_that_ends_as_it_is_read_is_left_out(monkeypatch):
    def descriptors(process):
        if process.pid != os.getpid():
            raise ProcessLookupError
        return 7

    monkeypatch.setattr(usage, "_descriptors", descriptors)
    child = SimpleNamespace(identity=SimpleNamespace(container=None), popen=SimpleNamespace(pid=0))
    meter = usage.UsageMeter(bridged=False)
    meter.follow({"api": (child, [psutil.Process(os.getppid()), psutil.Process()])})
    assert meter.read()["api"][0] == 7

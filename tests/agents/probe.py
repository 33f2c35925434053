"""Tries each door that the test set up, and says which opened. Run inside the sandbox and out."""

import json
import os
import socket
from pathlib import Path


def opened(doors):
    tries = {
        **{f"read {name}": Path(path).read_bytes for name, path in doors["read"].items()},
        "write outside": Path(doors["write"]).touch,
        "environment": lambda: os.environ["PRIVATE_NOTE"],
        "signal": lambda: os.kill(doors["pid"], 0),
        "tcp": lambda: socket.create_connection(("127.0.0.1", doors["tcp"]), 2).close(),
        "unix socket": lambda: socket.socket(socket.AF_UNIX).connect(doors["unix"]),
        "real prometheus": lambda: socket.create_connection(("127.0.0.1", doors["admin"])).close(),
    }
    found = {}
    for name, attempt in tries.items():
        try:
            attempt()
            found[name] = True
        except (OSError, KeyError):
            found[name] = False
    return found


def report(who):
    doors = json.loads(Path(__file__).with_name("doors.json").read_text())
    print(who, json.dumps(opened(doors)), flush=True)

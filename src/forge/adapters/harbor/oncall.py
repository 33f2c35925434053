#!/usr/bin/env python3
"""usage: oncall [COMMAND | -]

With no argument, print the page. Otherwise run COMMAND, or with - the script on standard input,
on the on-call host.
"""

import json
import shlex
import socket
import sys

SOCKET = "/run/oncall/socket"


def ask(**request: object) -> int:
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(SOCKET)
        line.sendall(json.dumps(request).encode() + b"\n")
        reply = json.load(line.makefile("rb"))
    sys.stdout.buffer.write(reply["output"].encode(errors="replace"))
    return int(reply["exit_code"])


def main(words: list[str]) -> int | str:
    if words in (["-h"], ["--help"]):
        return __doc__
    if words == ["-"]:
        words = [sys.stdin.buffer.read().decode(errors="replace")]
    if not words:
        return ask(do="page")
    return ask(do="shell", command=words[0] if len(words) == 1 else shlex.join(words))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

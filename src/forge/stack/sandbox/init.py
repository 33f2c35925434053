"""The first process in the sandbox: it hands out sockets on request, and starts the command."""

import json
import os
import resource
import signal
import socket
import sys


def hand_out_sockets(line: socket.socket) -> None:
    """Until the other end says go, or hangs up."""
    while line.recv(1) == b"s":
        with socket.socket() as made:
            socket.send_fds(line, [b"s"], [made.fileno()])


def lower_limit(kind: int, most: int) -> None:
    now = resource.getrlimit(kind)
    soft, hard = (most if it == resource.RLIM_INFINITY else min(it, most) for it in now)
    resource.setrlimit(kind, (soft, hard))


def main() -> None:
    file_bytes, tasks, descriptor, mode, *argv = sys.argv[1:]
    line = socket.socket(fileno=int(descriptor))
    hand_out_sockets(line)
    if middle := os.fork():
        os.waitpid(middle, 0)
    else:
        # Forked twice, so the command has no child that it did not start.
        if not os.fork():
            hand_out_sockets(line)
        os._exit(0)
    line.close()
    lower_limit(resource.RLIMIT_FSIZE, int(file_bytes))
    if int(tasks):
        lower_limit(resource.RLIMIT_NPROC, int(tasks))
    os.environ.update(json.loads(os.environ.pop("COMMAND_ENV")))
    if mode == "terminal":
        import pty
        import shutil

        columns, rows = shutil.get_terminal_size()
        sized = ["sh", "-c", f'stty cols {columns} rows {rows}; exec "$@"', "sh", *argv]
        sys.exit(os.waitstatus_to_exitcode(pty.spawn(sized)))
    # Python ignores these, and a command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        sys.stderr.write(f"{argv[0]}: {error.strerror}\n")
        sys.exit(127)


if __name__ == "__main__":
    main()

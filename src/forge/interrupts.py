"""Ctrl-C, SIGTERM and a closed terminal. Only the command line installs the handler."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# For each `uninterrupted` block that the main thread is in, whether a signal waits for its end.
_waiting: list[bool] = []


def install() -> None:
    """All three unwind like Ctrl-C, so that every `finally` cleans up."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    sys.unraisablehook = _interrupt_again


@contextmanager
def uninterrupted() -> Iterator[None]:
    waiting = _waiting if threading.current_thread() is threading.main_thread() else []
    waiting.append(False)
    try:
        yield
    finally:
        interrupted = waiting.pop()
    if interrupted:
        _interrupt()


def _interrupt(*_: object) -> None:
    if not _waiting:
        raise KeyboardInterrupt
    _waiting[-1] = True


def _interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised within a `__del__`, and a signal may come during one."""
    if dropped.exc_type is KeyboardInterrupt:
        main = threading.main_thread().ident
        threading.Timer(0.05, signal.pthread_kill, (main, signal.SIGTERM)).start()
    else:
        sys.__unraisablehook__(dropped)

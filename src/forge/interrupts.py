"""Ctrl-C, SIGTERM and a closed terminal. Only the command line installs the handler."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

# For each `uninterrupted` block that the main thread is in, whether a signal waits for its end.
_waiting: list[bool] = []


def install() -> None:
    """All three unwind like Ctrl-C, so that every `finally` cleans up."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    sys.unraisablehook = _interrupt_again
    _wake_on_signals()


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


@cache
def _wake_on_signals() -> None:
    """Any thread may be handed a signal, but only the main one acts on it, and it may be asleep."""
    came, told = os.pipe()
    os.set_blocking(told, False)
    signal.signal(signal.SIGURG, lambda *_: None)
    signal.set_wakeup_fd(told, warn_on_full_buffer=False)
    main = threading.get_ident()

    def relay() -> None:
        while number := os.read(came, 1):
            if number[0] != signal.SIGURG:
                signal.pthread_kill(main, signal.SIGURG)

    threading.Thread(target=relay, daemon=True).start()

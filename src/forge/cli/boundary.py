"""The one place where a failure becomes a short message and an exit code."""

import errno
import io
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from forge.cli.terminal import tell
from forge.errors import CannotJudge, ForgeError

INTERRUPTED = 130
MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EMFILE}


def run_guarded(command: Callable[[], object]) -> NoReturn:
    # SIGTERM and a closed terminal unwind like Ctrl-C, so every `finally` cleans up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        # A user's own words may hold more than the terminal's encoding does.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command()
    except ForgeError as error:
        tell(f"forge: {error}")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in MACHINE_FAULTS:
            tell(f"forge: {error}")
        else:
            sys.excepthook(type(error), error, error.__traceback__)
        # Python's own exit code, 1, would read as a negative result.
        sys.exit(CannotJudge.exit_code)
    sys.exit(0)

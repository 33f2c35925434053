"""The one place where a failure becomes a short message and an exit code."""

import errno
import io
import re
import sys
from collections.abc import Callable
from typing import NoReturn

from forge import interrupts
from forge.cli.output import terminal
from forge.cli.output.terminal import tell
from forge.errors import CannotJudge, ForgeError

INTERRUPTED = 130
# Read from the words themselves, since parsing them may be what fails.
JSON_FLAG = re.compile(r"--json|JSON=(?!(?i:0|false|no)?$).*")
MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EMFILE}


def run_guarded(command: Callable[[], object]) -> NoReturn:
    interrupts.install()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A user's own words may hold more than the terminal's encoding does.
        sys.stdout.reconfigure(errors="backslashreplace")
    code, message = _outcome(command)
    if code and not terminal.printed and any(map(JSON_FLAG.fullmatch, sys.argv[1:])):
        terminal.say_json({"ok": False, **terminal.known, "error": message, "exit_code": code})
    sys.exit(code)


def _outcome(command: Callable[[], object]) -> tuple[int, str]:
    try:
        command()
    except SystemExit as ended:
        # Typer has printed a usage error, and exits while it handles it.
        said = getattr(ended.__context__, "format_message", str)()
        code = int(ended.code or 0)
        return code, "Interrupted." if code == INTERRUPTED else said or "See standard error."
    except ForgeError as error:
        tell(f"forge: {error}")
        return error.exit_code, str(error)
    except KeyboardInterrupt:
        return INTERRUPTED, "Interrupted."
    except Exception as error:
        if isinstance(error, OSError) and error.errno in MACHINE_FAULTS:
            tell(f"forge: {error}")
        else:
            sys.excepthook(type(error), error, error.__traceback__)
        # Python's own exit code, 1, would read as a negative result.
        return CannotJudge.exit_code, f"{type(error).__name__}: {error}"
    return 0, ""

"""`forge_incident_log`: `forge lessons log` as a command of its own."""

import sys
from typing import NoReturn

from forge.cli.boundary import run_guarded
from forge.cli.lessons.write import log


def main() -> NoReturn:
    run_guarded(lambda: log(sys.argv[1:], "forge_incident_log"))

"""Every kind of generated fault, with how many of its candidates are tried in each round."""

import random
from collections.abc import Callable, Iterator

from forge.authoring.generate.candidate import Candidate
from forge.authoring.generate.kinds import (
    code,
    database,
    false_alarm,
    history,
    link,
    process,
    setting,
    traffic,
)
from forge.authoring.generate.survey import Survey

KINDS: dict[str, tuple[Callable[[Survey, random.Random], Iterator[Candidate]], int]] = {
    "code": (code.candidates, 5),
    "setting": (setting.candidates, 2),
    "link": (link.candidates, 1),
    "database": (database.candidates, 2),
    "process": (process.candidates, 1),
    "traffic": (traffic.candidates, 1),
    "history": (history.candidates, 3),
    false_alarm.KIND: (false_alarm.candidates, 1),
}
# A set has false alarms only where they are asked for.
USUAL_KINDS = tuple(it for it in KINDS if it != false_alarm.KIND)

"""A stack for one short job, which leaves the use case's own alone."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from forge.drill.controller import Drill
from forge.incident.progress import Progress
from forge.stack.layout import Layout, remove
from forge.stack.processes import Identity
from forge.stack.runtimes.hosting import Hosting
from forge.usecase.model import UseCase


@contextmanager
def trial_stack(
    use_case: UseCase, progress: Progress, hosting: Hosting | None = None, scraped: bool = False
) -> Iterator[Drill]:
    drill = Drill(use_case, Layout(Path(tempfile.mkdtemp(prefix="forge-trial-"))), progress)
    drill.owner, drill.hosting = Identity.of(os.getpid()), hosting or drill.hosting
    try:
        drill.up(scraped=scraped)
        yield drill
    finally:
        drill.down()
        remove(drill.layout.folder)

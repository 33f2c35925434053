"""Several stacks of one use case on this machine, each taking one piece of work after another."""

import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from forge.drill.stacks import closing
from forge.drill.stacks.handle import StackDown, StackHandle
from forge.errors import CannotJudge
from forge.incident.progress import Progress
from forge.incident.run import Run
from forge.interrupts import uninterrupted
from forge.stack.runtimes.hosting import RuntimeChoice
from forge.stack.supervisor import client
from forge.timeline.events import CutShort
from forge.usecase.model import UseCase

Work = TypeVar("Work")
Result = TypeVar("Result")
MOST_JOBS = 8
IDLE_SECONDS = 0.1


def default_jobs(use_case: UseCase) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(MOST_JOBS, jobs_on(cores or 1, use_case))


def jobs_on(cores: float, use_case: UseCase) -> int:
    """A drill mostly waits, so by default two cores carry three without slowing them."""
    return max(1, int(cores / (use_case.spec.cores or 2 / 3)))


def spread(
    use_case: UseCase,
    work: Iterable[Work | None],
    do: Callable[[StackHandle, Work], Result],
    jobs: int,
    runs: Path,
    confined: bool = True,
    hidden: tuple[Path, ...] = (),
    hosting: RuntimeChoice | None = None,
) -> Generator[Result, None, None]:
    """Yield results as they come. However it ends, no stack of its own is left up.

    None in `work` means that the next piece is not ready yet.
    """
    pending, taking, stopping = iter(work), threading.Lock(), threading.Event()
    results: queue.Queue[list[Result] | BaseException] = queue.Queue()

    def on_a_stack(stack: StackHandle, piece: Work) -> Result:
        stack.closed = None
        try:
            stack.up(confined)
            return do(stack, piece)
        except (CannotJudge, StackDown):
            if stopping.is_set() or stack.closed:
                raise
            # The stack lost a part before a run was open, so no record will ask for another try.
            stack.down()
            stack.up(confined)
            return do(stack, piece)

    def worker(stack: StackHandle) -> None:
        stack.hidden, stack.hosting = hidden, hosting or RuntimeChoice()
        try:
            # One that a killed command left may have another sandbox.
            stack.down()
            while not stopping.is_set():
                with taking:
                    piece = next(pending)
                if piece is None:
                    stopping.wait(IDLE_SECONDS)
                    continue
                results.put([on_a_stack(stack, piece)])
        except StopIteration:
            results.put([])
        except BaseException as error:
            results.put(error)

    with ExitStack() as held:
        stacks = [
            held.enter_context(
                StackHandle.claim(use_case, Progress(), f"{closing.SLOT}{number}", runs)
            )
            for number in range(1, jobs + 1)
        ]
        threads = {threading.Thread(target=worker, args=[it], daemon=True): it for it in stacks}
        try:
            for thread in threads:
                thread.start()
            while jobs:
                if isinstance(came := results.get(), BaseException):
                    raise came
                jobs -= not came
                yield from came
        finally:
            stopping.set()
            with uninterrupted():
                _stop(threads)


def _stop(threads: dict[threading.Thread, StackHandle]) -> None:
    """A worker that finds its stack gone writes its record and ends."""
    cut: set[Run] = set()
    while busy := [thread for thread in threads if thread.is_alive()]:
        for stack in (threads[thread] for thread in busy):
            # First, or an agent or a CI run that is stopped here would read as having failed.
            run = stack.state.run
            if run and run.begun and run not in cut and not run.record_path.exists():
                with suppress(CannotJudge):
                    run.timeline.append(CutShort(verdict="error", reason="Interrupted."))
                    cut.add(run)
            closing.halt(stack.layout)
        busy[0].join(0.2)
    # On a full disk any of these may fail, and every stack must still come down.
    with ExitStack() as each:
        for stack in threads.values():
            each.callback(_down, stack)
        for run in cut:
            each.callback(run.write_record)


def _down(stack: StackHandle) -> None:
    with suppress(client.SupervisorGone):
        stack.down()

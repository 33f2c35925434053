"""The executor for an existing Ray cluster: an actor for each warm stack."""

import os
import socket
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from forge import __version__, interrupts
from forge.campaign import fileset
from forge.campaign.folder import CampaignFolder
from forge.campaign.node import Ended, Node, WorkerInputs
from forge.campaign.schedule import Planned, Schedule
from forge.campaign.spec import Campaign
from forge.drill.stacks.pool import jobs_on
from forge.drill.terms import terms_of
from forge.errors import BadInput, CannotJudge, ForgeError
from forge.incident.progress import Progress
from forge.incident.record import Record
from forge.incident.run import Run
from forge.timeline.events import CutShort

CONNECT_SECONDS = 10
CLOSE_SECONDS = 15
# A new node may have to fetch Prometheus and build the use case's environment.
NO_WORKER_SECONDS = 15 * 60
QUIET_SECONDS = 60
MOST_LOST_STARTS = 10
POLL_SECONDS = 0.2


@dataclass(eq=False)
class Worker:
    actor: Any
    # What it is busy with: its preparation, or else the planned run.
    call: Any
    planned: Planned | None = None


@contextmanager
def connect(
    address: str, campaign: Campaign, folder: CampaignFolder, progress: Progress, jobs: int | None
) -> Iterator["Cluster"]:
    _require_listener(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise BadInput("--ray needs Ray. Install Forge with its `ray` extra.") from None
    # Ray prints pages about a lost node on standard output, which is the report's alone.
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        try:
            ray.init(address, log_to_driver=False, logging_level="error")
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise CannotJudge(f"Cannot join the Ray cluster at {address}: {error}") from None
        # Ray's own handler would exit with 15, and say nothing of how to go on.
        interrupts.install()
        cluster = Cluster(ray, campaign, folder, progress, jobs)
        try:
            yield cluster
        finally:
            cluster.close()
            ray.shutdown()


def _require_listener(address: str) -> None:
    """Ray would start a cluster of its own for some addresses, and wait minutes for others."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host, port = None, None
    if not host or not port:
        raise BadInput(f"--ray {address}: give a running cluster's HOST:PORT, or auto.")
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except OSError as error:
        raise CannotJudge(
            f"No Ray cluster answers at {address}: {error.strerror or error}."
        ) from None


class Cluster:
    def __init__(
        self,
        ray: Any,
        campaign: Campaign,
        folder: CampaignFolder,
        progress: Progress,
        jobs: int | None,
    ) -> None:
        self._ray = ray
        self._campaign = campaign
        self._folder = folder
        self._progress = progress
        self._jobs = jobs
        self._workers: list[Worker] = []
        self._cores, self._lost_starts = 1.0, 0
        self._last_had_worker, self._warned = time.monotonic(), False

    def prepare(self, responders: Sequence[str], runs: int) -> int:
        self._require_same_forge()
        self._inputs = self._ray.put(WorkerInputs.of(self._campaign, self._folder, responders))
        nodes = (it["Resources"].get("CPU") for it in self._ray.nodes() if it["Alive"])
        carried = [(it, jobs_on(it, self._campaign.use_case)) for it in filter(None, nodes)]
        share = min((cores / jobs for cores, jobs in carried), default=1)
        # Ray takes a whole number of cores, or a share of one.
        self._cores = int(share) or int(100 * share) / 100
        jobs = min(runs, self._jobs or sum(jobs for _, jobs in carried) or 1)
        self._workers = [self._start_worker() for _ in range(jobs)]
        while all(worker.call for worker in self._workers):
            self._collect()
        return jobs

    def execute(self, schedule: Schedule) -> Generator[Record, None, None]:
        while not schedule.over:
            for worker in self._workers:
                if not worker.call and (planned := schedule.take()):
                    skills = fileset.pack(self._folder.skills / planned.responder)
                    worker.planned, worker.call = planned, worker.actor.run.remote(planned, skills)
            if record := self._collect():
                yield record

    def close(self) -> None:
        """A worker that is busy is killed, and its clean-up process clears up after it."""
        with suppress(self._ray.exceptions.RayError):
            if idle := [it.actor.close.remote() for it in self._workers if not it.call]:
                self._ray.wait(idle, num_returns=len(idle), timeout=CLOSE_SECONDS)
            for worker in self._workers:
                self._ray.kill(worker.actor)

    def _require_same_forge(self) -> None:
        # Defined here so that it travels as code, and needs no Forge where it runs.
        def version() -> str:
            try:
                import forge
            except ImportError:
                return "none"
            return getattr(forge, "__version__", "none")

        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On

        nodes = [it for it in self._ray.nodes() if it["Alive"] and it["Resources"].get("CPU")]
        ask = self._ray.remote(num_cpus=0)(version)
        asked = [ask.options(scheduling_strategy=On(it["NodeID"], True)).remote() for it in nodes]
        for node, theirs in zip(nodes, self._ray.get(asked), strict=True):
            if theirs != __version__:
                raise BadInput(
                    f"The node {node['NodeManagerAddress']} has Forge {theirs}, and this is "
                    f"{__version__}. Install the same version on every node."
                )

    def _start_worker(self) -> Worker:
        actor = self._ray.remote(num_cpus=self._cores, scheduling_strategy="SPREAD")(Node).remote(
            self._inputs
        )
        return Worker(actor, actor.prepare.remote())

    def _collect(self) -> Record | None:
        """Wait a moment for a worker to end what it is doing."""
        self._require_a_worker()
        busy = {worker.call: worker for worker in self._workers if worker.call}
        ready, _ = self._ray.wait(list(busy), timeout=POLL_SECONDS)
        if not ready:
            return None
        worker = busy[ready[0]]
        planned, worker.planned, worker.call = worker.planned, None, None
        try:
            ended = self._ray.get(ready[0])
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", error)
            if isinstance(cause, BadInput) or (isinstance(cause, ForgeError) and not planned):
                raise cause from None
            return self._replace(worker, planned, cause)
        return planned and self._receive(planned, ended)

    def _require_a_worker(self) -> None:
        if any(it.planned or not it.call for it in self._workers):
            self._last_had_worker, self._warned = time.monotonic(), False
        waited = time.monotonic() - self._last_had_worker
        lack = f"No worker has been ready for {waited:.0f} s. Each needs a free CPU."
        if waited > NO_WORKER_SECONDS:
            raise CannotJudge(f"{lack} The same command goes on from here.")
        if waited > QUIET_SECONDS and not self._warned:
            self._progress.warn(f"{lack} Still waiting.")
            self._warned = True

    def _receive(self, planned: Planned, ended: Ended) -> Record:
        self._folder.receive(ended.run_id, ended.files)
        if self._campaign.remembers(planned.responder):
            self._folder.keep_skills(planned.responder, ended.skills)
        return Run(self._folder.runs / ended.run_id).record()

    def _replace(self, worker: Worker, planned: Planned | None, cause: Exception) -> Record | None:
        """Its run's folder is lost with it, so one is made here that says so."""
        self._ray.kill(worker.actor)
        self._workers[self._workers.index(worker)] = self._start_worker()
        reason = f"The worker was lost ({type(cause).__name__}).\n{cause}"
        if not planned:
            self._lost_starts += 1
            if self._lost_starts > MOST_LOST_STARTS + len(self._workers):
                raise CannotJudge(f"Workers keep failing to start. {reason}")
            self._progress.warn("A worker was lost while it started.")
            return None
        use_case = self._campaign.use_case
        run = Run.open(
            self._folder.runs,
            use_case,
            scenario_id=planned.scenario,
            campaign=planned.place,
            terms=terms_of(use_case, use_case.scenario(planned.scenario)),
        )
        run.timeline.append(CutShort(verdict="error", reason=reason))
        return run.write_record()

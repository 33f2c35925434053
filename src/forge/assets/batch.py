"""Many shots side by side, and what a batch leaves behind: results and a contact sheet."""

import os
import queue
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from forge.assets.attempts import ShotResult
from forge.assets.lore.canon import canon_for
from forge.assets.mending.loop import RemediationLoop
from forge.assets.output import migration
from forge.assets.output.folder import ShotFolder
from forge.assets.own_files import make_folder
from forge.assets.renderers.base import BaseRenderer
from forge.assets.renderers.example import ExampleRenderer
from forge.assets.review import decisions
from forge.assets.review.results import write_results
from forge.assets.shots import Shot
from forge.errors import BadInput, CannotJudge
from forge.remediation.names import now
from forge.store import LaterVersion, locked, read_json, require_version, write_json

BATCH_VERSION = 1


def run_batch(
    loop: RemediationLoop,
    shots: Sequence[Shot],
    *,
    jobs: int = 4,
    fresh: bool = False,
    on_result: Callable[[ShotResult], object] = lambda result: None,
) -> list[ShotResult]:
    """Results in the order of `shots`. They join the folder's others in results.json."""
    _check(loop, shots)
    make_folder(loop.out)
    with ExitStack() as held:
        try:
            held.enter_context(locked(loop.out / "batch.json", wait_seconds=0))
        except CannotJudge:
            raise BadInput(
                f"Another batch is running in {loop.out}. Choose another --out."
            ) from None
        batch = _open(loop.out, fresh) | {"example": isinstance(loop.renderer, ExampleRenderer)}
        migration.record_results(loop.out)
        write_json(loop.out / "batch.json", batch)
        for folder in ("final", "shots"):
            make_folder(loop.out / folder)
        started = now()
        results = _side_by_side(loop, shots, jobs, fresh, on_result)
        decisions.catch_up(loop.queue, loop.out, started)
        results = [_as_decided(it, shot, loop.out) for it, shot in zip(results, shots, strict=True)]
        write_results(loop.out, loop.queue, results)
    return results


def batch_id(out: Path) -> str:
    """It stays when a batch is resumed, and changes when it is started over."""
    path = out / "batch.json"
    require_version(batch := read_json(path), "batch_version", BATCH_VERSION, path)
    return str(batch["id"])


def _open(out: Path, fresh: bool) -> dict[str, Any]:
    new = {"batch_version": BATCH_VERSION, "id": f"batch-{os.urandom(4).hex()}"}
    if not os.path.lexists(path := out / "batch.json"):
        return new
    try:
        require_version(batch := read_json(path), "batch_version", BATCH_VERSION, path)
    except LaterVersion:
        raise
    except BadInput as error:
        raise BadInput(f"{error} Move it, or choose another --out.") from None
    return {**batch, **new} if fresh else {**new, **batch}


def _as_decided(result: ShotResult, shot: Shot, out: Path) -> ShotResult:
    stored = None if result.settled else ShotFolder(out, shot.name).load(shot.shot_id)
    return stored.result if stored and stored.result else result


def _check(loop: RemediationLoop, shots: Sequence[Shot]) -> None:
    """Whatever the user must correct, before the first render."""
    if loop.out.exists() and not loop.out.is_dir():
        raise BadInput(f"--out {loop.out} is a file. Name a folder.")
    names = Counter(shot.name.casefold() for shot in shots)
    for shot in shots:
        if names[shot.name.casefold()] > 1:
            raise BadInput(f"There are two shots with the shot_id {shot.shot_id}. Rename one.")
        try:
            canon_for(loop.auditor.lore, shot.prompt, shot.characters, shot.overrides)
        except BadInput as error:
            raise BadInput(f"Shot {shot.shot_id}: {error}") from None
        if shot.image and Path(shot.image).resolve().is_relative_to(loop.out / "final"):
            raise BadInput(
                f"Shot {shot.shot_id}: its image is in {loop.out / 'final'}, which this batch "
                "rewrites. Choose another --out."
            )
    if isinstance(loop.renderer, BaseRenderer):
        loop.renderer.check(shots)


def _side_by_side(
    loop: RemediationLoop,
    shots: Sequence[Shot],
    jobs: int,
    fresh: bool,
    on_result: Callable[[ShotResult], object],
) -> list[ShotResult]:
    waiting = iter(list(shots))
    finished: queue.SimpleQueue[ShotResult | BaseException] = queue.SimpleQueue()

    def work() -> None:
        try:
            while not loop.stopping.is_set() and (shot := next(waiting, None)):
                finished.put(loop.remediate(shot, fresh=fresh))
        except BaseException as error:
            finished.put(error)

    def next_finished() -> ShotResult | BaseException:
        # A signal that another thread takes does not end a wait with no limit.
        while True:
            with suppress(queue.Empty):
                return finished.get(timeout=0.2)

    # Daemons, unlike a pool's threads, do not make Ctrl-C wait for a slow model.
    loop.stopping.clear()
    results = {}
    try:
        for _ in range(min(jobs, len(shots))):
            threading.Thread(target=work, daemon=True).start()
        for _ in shots:
            if isinstance(result := next_finished(), BaseException):
                raise result
            results[result.shot_id] = result
            on_result(result)
    except BaseException:
        loop.stopping.set()
        if isinstance(loop.renderer, BaseRenderer):
            loop.renderer.cancel()
        raise
    return [results[shot.shot_id] for shot in shots]

"""Many shots side by side, and what a batch leaves behind: results and a contact sheet."""

import os
import queue
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from forge.assets.attempts import ShotResult
from forge.assets.audit.vision import MOST_QUESTIONS
from forge.assets.budget import OverBudget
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
from forge.errors import BadInput
from forge.store import LaterVersion, read_json, require_version, write_json

BATCH_VERSION = 1
# For each attempt, a model may read its prompt, and what a known fix makes of that.
READINGS = 2


def run_batch(
    loop: RemediationLoop,
    shots: Sequence[Shot],
    *,
    jobs: int = 4,
    fresh: bool = False,
    on_result: Callable[[ShotResult], object] = lambda result: None,
) -> list[ShotResult]:
    """Results in the order of `shots`. They join the folder's others in results.json.

    Raises OverBudget at a cap, once those that are finished are there.
    """
    check(loop, shots)
    if isinstance(loop.renderer, BaseRenderer):
        loop.renderer.check(shots)
    make_folder(loop.out)
    with decisions.holding(loop.out):
        loop.forget_peers()
        others = {it.name for it in loop.out.glob("shots/*/")} - {it.name for it in shots}
        batch = _open(loop.out, fresh) | {
            "example": isinstance(loop.renderer, ExampleRenderer),
            "renders": bool(loop.renderer),
            "unlisted": sorted(others),
        }
        migration.record_results(loop.out)
        write_json(loop.out / "batch.json", batch)
        for folder in ("final", "shots"):
            make_folder(loop.out / folder)
        ended = _side_by_side(loop, shots, jobs, fresh, on_result)
        done = {shot.shot_id: (shot, it) for shot, it in ended if isinstance(it, ShotResult)}
        try:
            loop.peers.compare(loop.auditor.likeness)
            done |= {key: (shot, _beside_peers(loop, shot, it)) for key, (shot, it) in done.items()}
        finally:
            write_results(loop.out, loop.queue, [it for _, it in done.values()])
    decisions.record(loop.queue, loop.out)
    if spent := next((it for _, it in ended if isinstance(it, OverBudget)), None):
        raise OverBudget(
            f"{spent} {len(shots) - len(done)} of {len(shots)} shots are not finished. The same "
            "command, without --fresh, goes on from here, with that budget again."
        )
    return [_as_decided(it, shot, loop.out) for shot, it in done.values()]


def forecast(loop: RemediationLoop, shots: Sequence[Shot], fresh: bool = False) -> dict[str, int]:
    """The most that the batch may take, if each picture is a still and every fix fails."""
    left = [it for it in shots if fresh or not loop.is_finished(it)]
    fixes, auditor = loop.settings.max_iterations, loop.auditor
    # A retry with a prompt renders even a shot that came with an image.
    first = sum(not it.image or (loop.out / "shots" / it.name).exists() for it in left)
    asked = min(fixes, loop.settings.max_model_calls) * bool(loop.model)
    drawn = sum(bool(it.image or loop.renderer) for it in left)
    return {
        "shots": len(left),
        "renders": (first + fixes * len(left)) * bool(loop.renderer),
        "language_model_calls": len(left) * (asked + READINGS * (fixes + 1) * bool(auditor.reader)),
        "vision_model_calls": drawn * (fixes + 1) * MOST_QUESTIONS * bool(auditor.vision),
    }


def _beside_peers(loop: RemediationLoop, shot: Shot, result: ShotResult) -> ShotResult:
    """A shot may have been judged before the shots that cast doubt on it, or lift that."""
    now = loop.peers.doubt(result), loop.peers.likeness(result)
    entry = loop.queue.find(result.review_id) if result.review_id else None
    open_ = result.held and result.best.image and not (entry and entry.decision)
    return loop.remediate(shot) if open_ and now != (result.doubt, result.likeness) else result


def batch_id(out: Path) -> str:
    """It stays when a batch is resumed, and changes when it is started over."""
    path = out / "batch.json"
    require_version(batch := read_json(path), "batch_version", BATCH_VERSION, path)
    return str(batch["id"])


def obstacle_to_retry(out: Path, name: str) -> str:
    """What would keep the batch, run as it last was, from rendering this shot again."""
    batch = read_json(path) if (path := out / "batch.json").exists() else {}
    if name in batch.get("unlisted", ()):
        return "The batch's last list did not have this shot, so put it back first."
    return "Its last run had no renderer, so give it one." * (batch.get("renders") is False)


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


def check(loop: RemediationLoop, shots: Sequence[Shot]) -> None:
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


def _side_by_side(
    loop: RemediationLoop,
    shots: Sequence[Shot],
    jobs: int,
    fresh: bool,
    on_result: Callable[[ShotResult], object],
) -> list[tuple[Shot, ShotResult | OverBudget]]:
    waiting = iter(list(shots))
    finished: queue.SimpleQueue[tuple[Shot, ShotResult | OverBudget] | BaseException] = (
        queue.SimpleQueue()
    )

    def work() -> None:
        try:
            while not loop.stopping.is_set() and (shot := next(waiting, None)):
                try:
                    finished.put((shot, loop.remediate(shot, fresh=fresh)))
                except OverBudget as error:  # The others may need nothing more.
                    finished.put((shot, error))
        except BaseException as error:
            finished.put(error)

    def next_finished() -> tuple[Shot, ShotResult | OverBudget] | BaseException:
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
            results[result[0].shot_id] = result
            if isinstance(result[1], ShotResult):
                on_result(result[1])
    except BaseException:
        loop.stopping.set()
        if isinstance(loop.renderer, BaseRenderer):
            loop.renderer.cancel()
        raise
    return [results[shot.shot_id] for shot in shots]

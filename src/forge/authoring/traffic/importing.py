"""Replaying a recording on a stack of its own, and writing load.py and traffic.json."""

import ast
import json
import os
import pickle
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import fmean

from forge.authoring.traffic import journey, recordings
from forge.authoring.traffic.journey import Starts
from forge.authoring.traffic.recordings import Recording, Request
from forge.authoring.traffic.replay import Plan, Reply
from forge.authoring.writing import rendered
from forge.behaviour import exchange
from forge.behaviour.recorded import AT_ONCE, VERSION
from forge.drill.stacks.handle import StackHandle
from forge.drill.stacks.trial import trial_stack
from forge.errors import BadInput, CannotJudge
from forge.faults.injection import Injection
from forge.incident.progress import Progress
from forge.stack.git.repository import Repository
from forge.stack.layout import renew
from forge.stack.runtimes.runtime import Release
from forge.store import read_bytes, read_text, write_atomic
from forge.usecase.model import TRAFFIC, UseCase

MOST_REQUESTS = 400
# For each start of the service: about this many replies, in from 2 to 8 rounds.
REPLIES, ROUNDS = 600, range(2, 9)
MARGIN = 3
SCRIPT_MB = 4
# What Forge has written into a load.py, now or in an earlier release.
WRITTEN = {"TRAFFIC", "WEIGHTS", "KINDS", "check", "compare", "compare_list"}
REPLAYER = """
async def journey(http, rng):
    pass

async def audit(http):
    from forge.authoring.traffic.replay import replay
    await replay(http, {folder!r})
"""


@dataclass(frozen=True)
class Imported:
    journey: Path
    data: Path
    requests: int
    for_journey: int
    left_out: dict[str, int]
    notes: list[str]


def import_traffic(
    use_case: UseCase, file: Path, writes: bool, host: str | None, progress: Progress
) -> Imported:
    recording, script = recordings.read(file, writes, host), Path(use_case.load.journey)
    total = recording.counts.total() + recording.left_out.total()
    scraped = {it.metrics for it in use_case.spec.services.values()}
    for request in [it for it in recording.counts if it.target.partition("?")[0] in scraped]:
        recording.left_out["are a monitor's scrapes"] += recording.counts.pop(request)
    requests, own_code = _sample(recording), _own_code(script)
    _require_some(file, requests, recording.left_out)
    with trial_stack(use_case, progress) as stack:
        first = _replay(stack, requests, own_code, None, 0)
        journey.refuse_if_turned_away(dict(zip(requests, first, strict=True)), recording)
        later = (
            _replay(stack, requests, own_code, it, n) for n, it in enumerate(_healthy(stack), 1)
        )
        starts, secrets = [first, *later], recording.secrets
        secrets.masker |= stack.launcher.secrets.masker
    fit: dict[Request, Starts] = {}
    for request, *own in zip(requests, *starts, strict=True):
        # Only a running stack says what the use case's own secrets are.
        sent = [request.target, request.body or "", *(text for _, text in request.headers)]
        if secrets.masker.document(sent) != sent:
            recording.left_out[recordings.HELD_A_SECRET] += recording.counts[request]
        elif why := journey.why_unfit(
            request, own, recording.statuses[request], use_case.load.slo_seconds
        ):
            recording.left_out[why] += recording.counts[request]
        else:
            fit[request] = own
    _require_some(file, list(fit), recording.left_out)
    entries = journey.entries(fit, recording.counts, secrets.within)
    listed = [it.model_dump(exclude_defaults=True) for it in entries]
    data = script.with_name(TRAFFIC)
    notes = [*_too_fast(fit, recording.counts, use_case.load.rate)]
    notes += _write(data, json.dumps({"version": VERSION, "requests": listed}, indent=1) + "\n")
    if "journey_from" not in read_text(script):
        notes += _write(script, rendered("traffic.py", own_code=own_code, data=TRAFFIC))
    return Imported(script, data, total, len(fit), dict(+recording.left_out), notes)


def _sample(recording: Recording) -> list[Request]:
    """The commonest of each route in turn, so that no route is crowded out."""
    routes: dict[str, list[Request]] = {}
    for request, _ in recording.counts.most_common():
        routes.setdefault(request.route, []).append(request)
    turns = {it: turn for own in routes.values() for turn, it in enumerate(own)}
    ordered = sorted(turns, key=turns.__getitem__)
    beyond = sum(recording.counts[it] for it in ordered[MOST_REQUESTS:])
    recording.left_out[f"lie beyond the {MOST_REQUESTS} different ones that are kept"] += beyond
    return ordered[:MOST_REQUESTS]


def _require_some(file: Path, requests: Sequence[Request], left_out: Counter[str]) -> None:
    if not requests:
        reasons = "; ".join(f"{number} {why}" for why, number in (+left_out).items())
        raise BadInput(f"No request of {file} can be used: {reasons}. Nothing was written.")


def _own_code(script: Path) -> str:
    """All of the journey's file but its `journey` and its `audit`, so that its login is kept."""
    text = read_text(script, SCRIPT_MB)
    try:
        body = ast.parse(text).body
    except SyntaxError as error:
        raise BadInput(f"{script}, line {error.lineno}: not valid Python: {error.msg}.") from None
    except (RecursionError, MemoryError):
        raise BadInput(f"{script} is nested too deep for Python to read.") from None
    lines, kept = text.split("\n"), []
    replaced = {"journey", "audit", *(WRITTEN if f'with_name("{TRAFFIC}")' in text else ())}
    for node in body:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
        name = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else ""
        if not (is_docstring or is_future or getattr(node, "name", name) in replaced):
            first = min(it.lineno for it in (node, *getattr(node, "decorator_list", ())))
            gap = "\n\n" * hasattr(node, "name")
            kept.append(gap + "\n".join(lines[first - 1 : node.end_lineno]))
    return "\n".join(kept).strip()


def _healthy(stack: StackHandle) -> list[Release | None]:
    """Each past outage has a healthy revision of its own, whose answers must be right too."""
    found: list[Release | None] = []
    for scenario in stack.use_case.scenarios.values():
        own = Repository.create(stack.layout.folder / f"{len(found)}.git", stack.layout.origin)
        if fixed := Injection.of(scenario).commit(own).healthy:
            stack.install(own, fixed)
            found.append(Release(own, fixed))
    return [None, *found]


def _replay(
    stack: StackHandle,
    requests: Sequence[Request],
    own_code: str,
    release: Release | None,
    seed: int,
) -> list[list[Reply]]:
    """On new data and new processes, so that what differs between starts shows."""
    stack.progress.phase(
        f"Replay {len(requests)} different requests" + " on a new start" * bool(seed)
    )
    stack.supervisor.restore(release)
    folder, load = renew(stack.layout.run), stack.use_case.load
    listed = [
        exchange.Request(it.method, it.target, dict(it.headers), (it.body or "").encode())
        for it in requests
    ]
    rounds = min(max(REPLIES // len(requests), ROUNDS[0]), ROUNDS[-1])
    write_atomic(folder / "plan", pickle.dumps(Plan(listed, rounds, seed)))
    # Beside the journey, so that what it imports and opens is found.
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", suffix=".tmp", dir=Path(load.journey).parent
    ) as script:
        script.write(own_code + "\n" + REPLAYER.format(folder=str(folder)))
        script.flush()
        try:
            problem = stack.supervisor.start_load(load.model_copy(update={"journey": script.name}))
        except BadInput as error:
            problem = str(error).partition("cannot be used: ")[2] or str(error)
        if problem:
            # Its line is that of the copy.
            said = problem.partition(f" ({Path(script.name).name}, line")[0]
            raise BadInput(f"{load.journey} fails as it loads or in its setup: {said}")
        stack.supervisor.audit()
    if not (folder / "replies").exists():
        raise CannotJudge("The replay did not end.")
    replies: list[list[Reply]] = pickle.loads((folder / "replies").read_bytes())
    return replies


def _too_fast(
    replies: Mapping[Request, Starts], counts: Counter[Request], rate: float
) -> Iterator[str]:
    means = [fmean(it.seconds for own in starts for it in own) for starts in replies.values()]
    if (most := AT_ONCE / fmean(means, [counts[it] for it in replies])) < MARGIN * rate:
        yield (
            f"The service answered about {most:.0f} of these a second, which leaves little margin "
            f"at [load] rate = {rate:g}. Lower that, or give the service more workers."
        )


def _write(path: Path, text: str) -> list[str]:
    """Returns a note on where the earlier file went, if there was another."""
    if path.is_file() and read_bytes(path) == text.encode():
        return []
    if not os.path.lexists(path):
        write_atomic(path, text)
        return []
    # Moved, and not written over: it may be a link to a file that others use.
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    aside = next(it for it in names if not os.path.lexists(it))
    try:
        path.rename(aside)
    except OSError as error:
        raise CannotJudge(f"Cannot move {path}: {error.strerror}.") from None
    try:
        write_atomic(path, text)
    except BaseException:
        aside.rename(path)
        raise
    return [f"The earlier {path.name} is now {aside.name}."]

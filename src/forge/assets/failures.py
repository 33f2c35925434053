"""What went wrong in a batch, once for each kind of failure, in the words of a lesson."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forge.assets.attempts import ShotResult, Status
from forge.assets.audit.findings import Finding
from forge.assets.audit.recipes import KIND
from forge.remediation.names import stable_id


@dataclass(frozen=True)
class Failure:
    id: str
    title: str
    root_cause: str
    fix: str | None


def failures_in(results: Sequence[ShotResult]) -> Iterator[Failure]:
    kinds: dict[str, tuple[Finding, dict[str, ShotResult]]] = {}
    for result in results:
        for finding in (finding for attempt in result.attempts for finding in attempt.findings):
            kinds.setdefault(finding.kind, (finding, {}))[1][result.shot_id] = result
    for kind, (finding, hit) in kinds.items():
        mended = next((r.attempts[-1] for r in hit.values() if r.status is Status.REMEDIATED), None)
        shots = ", ".join(list(hit)[:5]) + (f" and {len(hit) - 5} more" if len(hit) > 5 else "")
        cause = mended.root_cause if mended and mended.tier == 2 else ""
        yield Failure(
            id=_lesson_id(kind),
            title=f"Generated pictures fail their audit: {kind}",
            root_cause=" ".join(f"{cause} {finding.report} Shots: {shots}.".split()),
            fix=" ".join(f"Tier {mended.tier}: {mended.prompt}".split()) if mended else None,
        )


def _lesson_id(kind: str) -> str:
    digested = stable_id(f"{KIND} {kind}", kind)
    # The digest is needed only where the readable part lost something.
    return digested.rpartition("-")[0] if kind.isascii() and len(kind) <= 40 else digested

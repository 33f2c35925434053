"""What becomes of an incident that nobody is working on. Pure functions of what is known."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from forge.remediation import Decision, Entry
from forge.usecase.live.schema import Live
from forge.watch.incident import QUIET_ENDINGS, LiveIncident, State
from forge.watch.production.monitor import AlertStatus

Move = tuple[State, str]


@dataclass(frozen=True)
class QuietPeriod:
    """Since when an alert has not been seen firing, and since when it has been plainly quiet."""

    since: float
    quiet_since: float | None = None


def quiet_period_after(
    before: QuietPeriod | None, seen: AlertStatus, at: float
) -> QuietPeriod | None:
    if seen.status == "firing":
        return None
    quiet_since = (before and before.quiet_since) or at
    return QuietPeriod(
        before.since if before else at, None if seen.status == "unsure" else quiet_since
    )


def on_quiet_period(
    incident: LiveIncident, seen: AlertStatus, quiet: QuietPeriod, at: float, live: Live
) -> Move | None:
    """A restart of the service or of Prometheus also makes an alert dip, so one look is too few."""
    if quiet.quiet_since is not None:
        if at - quiet.quiet_since < live.sustained_clear_seconds:
            return None
        if seen.status == "unknown":
            return State.UNCONFIRMED, seen.detail
        return (
            State.CLEARED,
            f"It stayed inactive for {live.sustained_clear_seconds:g} s, unmended.",
        )
    limit = live.confirm_fire_timeout_seconds
    if incident.state != State.AWAITING_APPROVAL and at - quiet.since > limit:
        return State.ESCALATED, f"It was not confirmed within {limit:g} s. {seen.detail}"
    return None


def on_review(
    incident: LiveIncident, entry: Entry | None, now: float, live: Live, damaged: bool = False
) -> Move | None:
    """An entry that is `damaged` is undecided, until somebody mends it."""
    if not entry and not damaged:
        return State.DISMISSED, "Its review entry was deleted."
    if entry and entry.decision == Decision.ACCEPTED:
        return State.APPROVED, entry.note
    if entry and entry.decision == Decision.RETRY:
        return State.QUEUED, "A person asked for another fix."
    if entry and entry.decision:
        return State.DISMISSED, f"A person dismissed the fix. {entry.note}".strip()
    if now - incident.changed_at > live.approval_timeout_seconds:
        return State.EXPIRED, f"Nobody decided within {live.approval_timeout_seconds:g} s."
    return None


def on_confirmation(
    incident: LiveIncident,
    since: float,
    relatives: Sequence[LiveIncident],
    now: float,
    live: Live,
    waiting: Collection[str] = (),
) -> Move | None:
    """Why an alert that has been active from `since` does not go up the ladder, if it does not.

    `waiting` holds the ids of the review entries that are still open.
    """
    for other in (it for it in relatives if not it.ending):
        return State.DUPLICATE, f"Incident {other.id} covers it."
    handled = (it for it in relatives if it.run_id or it.ending == State.ESCALATED)
    if incident.retry_of or not (last := next(handled, None)):
        return None
    cooling = (ago := now - last.changed_at) < live.cooldown_seconds
    same_firing = since <= last.changed_at and last.ending not in QUIET_ENDINGS
    if last.review_id in waiting and (cooling or same_firing):
        return State.DUPLICATE, f"Incident {last.id} has left it with a person."
    if same_firing:
        return State.DUPLICATE, f"It has fired since incident {last.id}, which a person closed."
    if cooling:
        return State.ESCALATED, (
            f"It fires again {ago:.0f} s after incident {last.id} ended as {last.ending}, within "
            f"the cool-down of {live.cooldown_seconds:g} s. Another quick fix could hide the cause."
        )
    return None

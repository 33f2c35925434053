"""Take one incident up the ladder, from where it was left, as far as it can go for now."""

import traceback

from forge import home
from forge.errors import ForgeError
from forge.incident import learning
from forge.incident.guarding import StandaloneCi
from forge.incident.run import Run
from forge.incident.rungs import IncidentClimb, Memory, Rungs, checked_on_users, held
from forge.remediation import Ending, SkillRegistry
from forge.timeline.events import Climbed, CutShort, Taken
from forge.timeline.terms import RULES_VERSION, Terms
from forge.usecase.live import SERVICE
from forge.verdict.grade import UNVERIFIED
from forge.watch import ending
from forge.watch.attempt_log import AttemptLog
from forge.watch.backend import LiveBackend, prometheus_view
from forge.watch.conductor import LiveConductor
from forge.watch.context import Ticket
from forge.watch.incident import Pause, State, lasting
from forge.watch.proposal import accepted_proposal


def advance(ticket: Ticket) -> None:
    try:
        state, detail = _climb(ticket)
    except Pause as pause:
        if pause.state == State.PROPOSED:
            ending.end(ticket, pause.state, pause.detail)
        elif pause.state:
            ticket.change(state=pause.state, detail=pause.detail)
    except Exception as error:
        if not isinstance(error, ForgeError):
            ticket.warn(traceback.format_exc())
        if not ticket.watch.stopping.is_set():
            ending.end(ticket, State.ESCALATED, str(error) or type(error).__name__)
    else:
        ending.end(ticket, state, detail)


def _climb(ticket: Ticket) -> tuple[State, str]:
    watch, site, trigger = ticket.watch, ticket.watch.site, ticket.incident.trigger
    assert trigger
    run = ticket.run or _open_run(ticket)
    log, skills = AttemptLog.of(run), SkillRegistry()
    if not log.attempts:
        described = watch.agent.describe() if watch.agent else {}
        run.timeline.append(Taken(responder=described | {"runner": "ladder"}))
    base = _base(ticket, log)
    standalone = site.ci_at(ticket.layout, base, watch.sandbox, ticket)
    with prometheus_view(ticket) as view:
        conductor = LiveConductor(LiveBackend(ticket, run, standalone, base, view), run, ticket)
        # Where a kill came just after the ladder's end, its skills have been counted already.
        counted = SkillRegistry(ticket.layout.folder / "skills")
        memory = Memory(counted if log.latest(Climbed) else skills, watch.handovers)
        rungs = Rungs(conductor, site.use_case.name, watch.agent, memory)
        earlier, unfinished = log.earlier(skills), log.unfinished()
        if not log.attempts:
            unfinished = accepted_proposal(ticket, standalone.ci.repository, base)
        try:
            climb = rungs.climb(trigger, watch.attempts, earlier, unfinished)
        finally:
            run.mask_logs(conductor.transcript.masker)
    _log_lesson(ticket, standalone, conductor, climb)
    if outcome := held(climb):
        done = [f"`ops {it.began.command}` has run." for it in outcome.operations]
        done += [f"{outcome.commit[:12]} is deployed."] * conductor.backend.deploy_began
        if not checked_on_users(conductor):
            return State.UNVERIFIED, " ".join([UNVERIFIED, *done])
        return State.MENDED, " ".join([*done, outcome.grade.reason])
    ticket.change(review_id=climb.review_id)
    if climb.ending == Ending.CANNOT_JUDGE:
        run.timeline.append(CutShort(verdict="error", reason=climb.attempts[-1].feedback))
        return State.ESCALATED, climb.attempts[-1].feedback
    if not (count := len(climb.attempts)):
        return State.ESCALATED, "No stored fix applies, and no agent is configured."
    return State.ESCALATED, f"No fix held, in {count} attempt{'s' * (count > 1)}."


def _base(ticket: Ticket, log: AttemptLog) -> str:
    site = ticket.watch.site
    if log.fix:
        return site.lend(ticket.layout).resolve(f"{log.fix.commit}^")
    return site.deployed(site.commands(ticket.layout, ticket.incident.labels))


def _open_run(ticket: Ticket) -> Run:
    watch, use_case = ticket.watch, ticket.watch.site.use_case
    return Run.open(
        home.runs(),
        use_case,
        lambda run: ticket.change(run_id=run.id),
        scenario_id=None,
        confinement=watch.sandbox.name,
        terms=_terms(ticket),
        incident_id=ticket.incident.id,
    )


def _terms(ticket: Ticket) -> Terms:
    site, trigger = ticket.watch.site, ticket.incident.trigger
    assert trigger
    live, probe = site.live, site.use_case.probe
    graded = [trigger.labels["service"]] if trigger.labels.get("service") else live.services
    scraped = {target.service for target in site.monitor.targets()}
    service = live.service_of(ticket.incident.labels)
    return Terms(
        alert=trigger.name,
        services=tuple(live.services),
        targets=tuple(name for name in graded if name in scraped),
        selectors=(),
        alive=live.alive and live.alive.replace(SERVICE, service),
        interval_seconds=live.interval_seconds,
        rate=probe.rate if probe else 0,
        slo_seconds=probe.slo_seconds if probe else 0,
        max_clear_seconds=live.max_clear_seconds,
        sustained_clear_seconds=live.sustained_clear_seconds,
        labels=tuple(lasting(trigger.labels).items()),
        rules_version=RULES_VERSION,
        pass_needs_users=True,
    )


def _log_lesson(
    ticket: Ticket, standalone: StandaloneCi, conductor: LiveConductor, climb: IncidentClimb
) -> None:
    """Nobody injected this fault, so it is known by what mended it; unmended, by its alert."""
    outcome = held(climb)
    if not outcome and ticket.incident.retry_of:
        return
    fault: object = lasting(climb.subject.labels)
    if outcome:
        fault = [
            *(it.began.command for it in outcome.operations),
            *learning.changed_lines(outcome.patch),
        ]
    id = learning.lesson_id(standalone.use_case.name, climb.subject.name, fault)
    try:
        learning.log_occurrence(id, standalone.use_case, conductor, climb)
    except ForgeError as error:
        ticket.warn(f"The lesson {id} was not logged: {error}")

"""Take one incident up the ladder, from where it was left, as far as it can go for now."""

import traceback

from forge import home
from forge.errors import ForgeError
from forge.incident.ladder import learning
from forge.incident.ladder.guarding import StandaloneCi
from forge.incident.ladder.rungs import IncidentClimb, Memory, Rungs, checked_on_users, held
from forge.incident.run import Run
from forge.remediation import Ending, SkillRegistry
from forge.timeline.events import Climbed, CutShort, Taken
from forge.timeline.terms import RULES_VERSION, Terms
from forge.usecase.live.schema import SERVICE
from forge.verdict.grade import UNVERIFIED
from forge.watch.context import IncidentHandle
from forge.watch.incident import Pause, State, lasting
from forge.watch.mending import ending
from forge.watch.mending.attempt_log import AttemptLog
from forge.watch.mending.backend import LiveBackend, prometheus_view
from forge.watch.mending.conductor import LiveConductor
from forge.watch.mending.proposal import accepted_proposal


def advance(handle: IncidentHandle) -> None:
    try:
        state, detail = _climb(handle)
    except Pause as pause:
        if pause.state == State.PROPOSED:
            ending.end(handle, pause.state, pause.detail)
        elif pause.state:
            handle.change(state=pause.state, detail=pause.detail)
    except Exception as error:
        if not isinstance(error, ForgeError):
            handle.warn(traceback.format_exc())
        if not handle.watch.stopping.is_set():
            ending.end(handle, State.ESCALATED, str(error) or type(error).__name__)
    else:
        ending.end(handle, state, detail)


def _climb(handle: IncidentHandle) -> tuple[State, str]:
    watch, production, trigger = handle.watch, handle.watch.production, handle.incident.trigger
    assert trigger
    run = handle.run or _open_run(handle)
    log, skills = AttemptLog.of(run), SkillRegistry()
    if not log.attempts:
        described = watch.agent.describe() if watch.agent else {}
        run.timeline.append(Taken(responder=described | {"runner": "ladder"}))
    base = _base(handle, log)
    standalone = production.ci_at(handle.layout, base, watch.sandbox, handle)
    with prometheus_view(handle) as view:
        conductor = LiveConductor(LiveBackend(handle, run, standalone, base, view), run, handle)
        # Where a kill came just after the ladder's end, its skills have been counted already.
        counted = SkillRegistry(handle.layout.folder / "skills")
        memory = Memory(counted if log.latest(Climbed) else skills, watch.handovers)
        rungs = Rungs(conductor, production.use_case.name, watch.agent, memory)
        earlier, unfinished = log.earlier(skills), log.unfinished()
        if not log.attempts:
            unfinished = accepted_proposal(handle, standalone.ci.repository, base)
        try:
            climb = rungs.climb(trigger, watch.attempts, earlier, unfinished)
        finally:
            run.mask_logs(conductor.transcript.masker)
    _log_lesson(handle, standalone, conductor, climb)
    if outcome := held(climb):
        done = [f"`ops {it.began.command}` has run." for it in outcome.operations]
        done += [f"{outcome.commit[:12]} is deployed."] * conductor.backend.deploy_began
        if not checked_on_users(conductor):
            return State.UNVERIFIED, " ".join([UNVERIFIED, *done])
        return State.MENDED, " ".join([*done, outcome.grade.reason])
    handle.change(review_id=climb.review_id)
    if climb.ending == Ending.CANNOT_JUDGE:
        run.timeline.append(CutShort(verdict="error", reason=climb.attempts[-1].feedback))
        return State.ESCALATED, climb.attempts[-1].feedback
    if not (count := len(climb.attempts)):
        return State.ESCALATED, "No stored fix applies, and no agent is configured."
    return State.ESCALATED, f"No fix held, in {count} attempt{'s' * (count > 1)}."


def _base(handle: IncidentHandle, log: AttemptLog) -> str:
    production = handle.watch.production
    if log.fix:
        return production.lend(handle.layout).resolve(f"{log.fix.commit}^")
    return production.deployed(production.commands(handle.layout, handle.incident.labels))


def _open_run(handle: IncidentHandle) -> Run:
    watch, use_case = handle.watch, handle.watch.production.use_case
    return Run.open(
        home.runs(),
        use_case,
        lambda run: handle.change(run_id=run.id),
        scenario_id=None,
        confinement=watch.sandbox.name,
        terms=_terms(handle),
        incident_id=handle.incident.id,
    )


def _terms(handle: IncidentHandle) -> Terms:
    production, trigger = handle.watch.production, handle.incident.trigger
    assert trigger
    live, probe = production.live, production.use_case.probe
    graded = [trigger.labels["service"]] if trigger.labels.get("service") else live.services
    scraped = {target.service for target in production.monitor.targets()}
    service = live.service_of(handle.incident.labels)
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
    handle: IncidentHandle, standalone: StandaloneCi, conductor: LiveConductor, climb: IncidentClimb
) -> None:
    """Nobody injected this fault, so it is known by what mended it; unmended, by its alert."""
    outcome = held(climb)
    if not outcome and handle.incident.retry_of:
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
        handle.warn(f"The lesson {id} was not logged: {error}")

"""`forge watch`, from its checks at the start to its last step at the end."""

import time
from contextlib import ExitStack

from forge import notify
from forge.agents.choice import ResponderChoice
from forge.errors import BadInput
from forge.incident.preparation import require_confinable, require_sandbox
from forge.incident.progress import Progress
from forge.stack import processes
from forge.stack.claims import claim
from forge.usecase.live.loading import LiveUseCase
from forge.usecase.locate import Location
from forge.watch.context import Watch
from forge.watch.incident import CHANGING, LiveIncident
from forge.watch.intake import webhook
from forge.watch.intake.dispatcher import Dispatcher
from forge.watch.intake.store import Store
from forge.watch.production.commands import require_programs
from forge.watch.production.production import Production, folder_of

DEFAULT_ADDRESS = "127.0.0.1:9797"
STORE = "incidents.sqlite"
LEAVE_SECONDS = 5


def watch(
    use_case: LiveUseCase,
    choice: ResponderChoice,
    progress: Progress,
    *,
    listen: str | None = None,
    poll: bool = False,
    propose_only: bool = False,
) -> None:
    """Runs until it is interrupted."""
    production, token = Production(use_case), webhook.token()
    require_programs(use_case)
    if not (production.live.deploy or production.live.operations or propose_only):
        raise BadInput(f"{use_case.file}: live.deploy is missing. Add it, or give --propose-only.")
    with ExitStack() as stack:
        stack.enter_context(
            claim(production.folder / "claim", f"{use_case.name} is already watched")
        )
        address = listen or (None if poll else DEFAULT_ADDRESS)
        listener = address and stack.enter_context(webhook.listen(address, bool(token)))
        held = _prepare(production, choice, propose_only, progress)
        dispatcher = Dispatcher(held, poll)
        if listener:
            hook = webhook.Webhook(
                held.store, production.live.takes, token, lambda: dispatcher.prometheus_answers
            )
            stack.enter_context(hook.serving(listener))
            progress.note(f"Listening for Alertmanager at {webhook.url(listener)}/alerts")
        if poll:
            live = production.live
            progress.note(f"Polling {live.prometheus.url} every {live.interval_seconds:g} s")
        stack.callback(_leave, held, dispatcher)
        dispatcher.run()


def incidents(location: Location) -> list[LiveIncident]:
    path = folder_of(location) / STORE
    return Store(path).listed() if path.exists() else []


def _prepare(
    production: Production, choice: ResponderChoice, propose_only: bool, progress: Progress
) -> Watch:
    store, agent = Store(production.folder / STORE), choice.agent_responder()
    for incident in (it for it in store.unfinished() if propose_only and it.state in CHANGING):
        raise BadInput(
            f"Incident {incident.id} was left {incident.state}, and may need a rollback. Run once "
            "without --propose-only, until it has ended."
        )
    sandbox = production.sandbox(not choice.no_sandbox, progress)
    # With no agent too: CI runs the stored fixes, which an agent wrote.
    require_sandbox(sandbox.name, choice.no_sandbox)
    if agent:
        require_confinable(agent, sandbox, choice)
        production.masker |= agent.access.masker
    else:
        progress.warn("No agent or model is configured, so only stored patches can be tried.")
    if production.live.unasked and not production.live.probe:
        progress.warn("With no probe, every fix waits for approval, whatever [live.unasked] says.")
    if not notify.configured():
        progress.warn("Nobody is told of a fix that waits. Set FORGE_NOTIFY_URL.")
    # What a killed watch left at work. The user's deploys are not among them, and run on.
    for registry in production.folder.glob("work/*/"):
        processes.stop_all(production.layout(registry.name).processes)
    if propose_only:
        progress.note("Proposing only: nothing will be deployed.")
    attempts = choice.attempts or production.live.max_attempts
    return Watch(production, store, sandbox, agent, attempts, choice.soak, propose_only, progress)


def _leave(held: Watch, dispatcher: Dispatcher) -> None:
    """Responders are stopped. A deploy is seen through, unless a second signal comes."""
    held.stopping.set()
    for _, handle in dispatcher.busy:
        if handle.incident.state in CHANGING:
            handle.warn(
                "Stopping once it is verified or rolled back. Interrupt again to leave now."
            )
    patience = time.monotonic() + LEAVE_SECONDS
    while tickets := [handle for _, handle in dispatcher.busy]:
        others = [handle for handle in tickets if handle.incident.state not in CHANGING]
        for handle in others:
            processes.stop_all(handle.layout.processes)
        if len(others) < len(tickets):
            patience = time.monotonic() + LEAVE_SECONDS
        elif time.monotonic() > patience:
            return
        time.sleep(0.1)

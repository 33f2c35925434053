"""`forge watch`, from its checks at the start to its last step at the end."""

import time
from contextlib import ExitStack

from forge import notify
from forge.agents.choice import Choice
from forge.errors import BadInput
from forge.incident.preparation import require_confinable, require_sandbox
from forge.incident.progress import Progress
from forge.stack import processes
from forge.stack.claims import claim
from forge.usecase.live_loading import LiveUseCase
from forge.usecase.locate import Location
from forge.watch import webhook
from forge.watch.commands import require_programs
from forge.watch.context import Watch
from forge.watch.dispatcher import Dispatcher
from forge.watch.incident import CHANGING, LiveIncident
from forge.watch.site import Site, folder_of
from forge.watch.store import Store

DEFAULT_ADDRESS = "127.0.0.1:9797"
STORE = "incidents.sqlite"
LEAVE_SECONDS = 5


def watch(
    use_case: LiveUseCase,
    choice: Choice,
    progress: Progress,
    *,
    listen: str | None = None,
    poll: bool = False,
    propose_only: bool = False,
) -> None:
    """Runs until it is interrupted."""
    site, token = Site(use_case), webhook.token()
    require_programs(use_case)
    if not (site.live.deploy or site.live.operations or propose_only):
        raise BadInput(f"{use_case.file}: live.deploy is missing. Add it, or give --propose-only.")
    with ExitStack() as stack:
        stack.enter_context(claim(site.folder / "claim", f"{use_case.name} is already watched"))
        address = listen or (None if poll else DEFAULT_ADDRESS)
        listener = address and stack.enter_context(webhook.listen(address, bool(token)))
        held = _prepare(site, choice, propose_only, progress)
        dispatcher = Dispatcher(held, poll)
        if listener:
            hook = webhook.Webhook(
                held.store, site.live.takes, token, lambda: dispatcher.prometheus_answers
            )
            stack.enter_context(hook.serving(listener))
            progress.note(f"Listening for Alertmanager at {webhook.url(listener)}/alerts")
        if poll:
            progress.note(
                f"Polling {site.live.prometheus.url} every {site.live.interval_seconds:g} s"
            )
        stack.callback(_leave, held, dispatcher)
        dispatcher.run()


def incidents(location: Location) -> list[LiveIncident]:
    path = folder_of(location) / STORE
    return Store(path).listed() if path.exists() else []


def _prepare(site: Site, choice: Choice, propose_only: bool, progress: Progress) -> Watch:
    store, agent = Store(site.folder / STORE), choice.agent_responder()
    for incident in (it for it in store.unfinished() if propose_only and it.state in CHANGING):
        raise BadInput(
            f"Incident {incident.id} was left {incident.state}, and may need a rollback. Run once "
            "without --propose-only, until it has ended."
        )
    sandbox = site.sandbox(not choice.no_sandbox, progress)
    # With no agent too: CI runs the stored fixes, which an agent wrote.
    require_sandbox(sandbox.name, choice.no_sandbox)
    if agent:
        require_confinable(agent, sandbox, choice)
        site.masker |= agent.access.masker
    else:
        progress.warn("No agent or model is configured, so only stored patches can be tried.")
    if site.live.unasked and not site.live.probe:
        progress.warn("With no probe, every fix waits for approval, whatever [live.unasked] says.")
    if not notify.configured():
        progress.warn("Nobody is told of a fix that waits. Set FORGE_NOTIFY_URL.")
    # What a killed watch left at work. The user's deploys are not among them, and run on.
    for registry in site.folder.glob("work/*/"):
        processes.stop_all(site.layout(registry.name).processes)
    if propose_only:
        progress.note("Proposing only: nothing will be deployed.")
    attempts = choice.attempts or site.live.max_attempts
    return Watch(site, store, sandbox, agent, attempts, choice.soak, propose_only, progress)


def _leave(held: Watch, dispatcher: Dispatcher) -> None:
    """Responders are stopped. A deploy is seen through, unless a second signal comes."""
    held.stopping.set()
    for _, ticket in dispatcher.busy:
        if ticket.incident.state in CHANGING:
            ticket.warn(
                "Stopping once it is verified or rolled back. Interrupt again to leave now."
            )
    patience = time.monotonic() + LEAVE_SECONDS
    while tickets := [ticket for _, ticket in dispatcher.busy]:
        others = [ticket for ticket in tickets if ticket.incident.state not in CHANGING]
        for ticket in others:
            processes.stop_all(ticket.layout.processes)
        if len(others) < len(tickets):
            patience = time.monotonic() + LEAVE_SECONDS
        elif time.monotonic() > patience:
            return
        time.sleep(0.1)

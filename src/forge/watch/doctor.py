"""Whether live mode has all that it needs. Of the user's commands it runs only `revision`."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from forge import notify
from forge.drill.doctor import Prerequisite
from forge.errors import CannotJudge, ForgeError
from forge.usecase.live.loading import LiveUseCase
from forge.usecase.live.schema import SERVICE
from forge.usecase.messages import suggest
from forge.watch.production.commands import require_programs
from forge.watch.production.production import Production, unset_variables


def examine(use_case: LiveUseCase) -> Iterator[Prerequisite]:
    if unset := unset_variables(use_case):
        yield from (
            Prerequisite(name, False, f"not set; [live] takes {{env:{name}}}") for name in unset
        )
        return
    production = Production(use_case)
    live = production.live
    yield _tried("live commands", lambda: _commands(production))
    yield (prometheus := _tried("live Prometheus", lambda: _rules(production)))
    if prometheus.ok:
        yield _tried("live Alertmanager", lambda: _silences(production))
    for service in live.services if live.names_service else [""]:
        of = f" of {service}" if service else ""
        yield _tried(f"live revision{of}", lambda: _revision(production, service))  # noqa: B023
        if live.alive and prometheus.ok:
            yield _tried(f"live alive{of}", lambda: _alive(production, service))  # noqa: B023
    told = notify.configured()
    detail = "configured" if told else "nobody is told of a fix that waits; set FORGE_NOTIFY_URL"
    yield Prerequisite("notices", told, detail, needed=False)


def _tried(name: str, trial: Callable[[], str]) -> Prerequisite:
    try:
        return Prerequisite(name, True, trial())
    except ForgeError as error:
        return Prerequisite(name, False, " ".join(str(error).split()))


def _commands(production: Production) -> str:
    require_programs(production.use_case)
    only = (
        ""
        if production.live.deploy or production.live.operations
        else "; with no deploy, only --propose-only works"
    )
    return ", ".join(production.live.commands) + only


def _rules(production: Production) -> str:
    view, live = production.monitor.view(), production.live
    if view.blind:
        raise CannotJudge(view.blind)
    for pattern in (*live.alerts, *live.unasked):
        if not any(fnmatchcase(name, pattern) for name in view.rules):
            raise CannotJudge(f'It has no alert "{pattern}". {suggest(pattern, view.rules)}')
    heard = (it.labels for it in view.firing() if not view.silences.hold(it.labels))
    taken = sorted({labels["alertname"] for labels in heard if live.takes(labels)})
    now = f"Forge would take {', '.join(taken)} now" if taken else "none for Forge is firing"
    return f"{live.prometheus.url} has {len(view.rules)} alerts; {now}"


def _silences(production: Production) -> str:
    if not production.monitor.silencers:
        return "not asked, since silences = false"
    if (silences := production.monitor.silencers.silences(production.monitor)).blind:
        raise CannotJudge(silences.blind)
    return "Prometheus uses none" if silences.alerts is None else "it says what is silenced"


def _revision(production: Production, service: str) -> str:
    with production.borrowed("doctor") as layout:
        commit = production.deployed(
            production.commands(layout, {production.live.service_label: service})
        )
    return f"{commit[:12]} is deployed, and is in {production.clone.shown}"


def _alive(production: Production, service: str) -> str:
    assert production.live.alive
    values = [
        value
        for _, value in production.monitor.query(production.live.alive.replace(SERVICE, service))
    ]
    finite = [value for value in values if value is not None]
    if not finite or len(finite) < len(values) or min(finite) <= 0:
        gives = f"{min(finite):g}" if finite and len(finite) == len(values) else "no number"
        raise CannotJudge(f"It gives {gives} now. While it does, every fix is rolled back.")
    return f"it gives {min(finite):.4g}"

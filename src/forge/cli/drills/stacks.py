"""The verbs that look at a stack, start it and stop it."""

from dataclasses import asdict
from typing import Annotated, Any, NoReturn

import typer

from forge.campaign import tries
from forge.campaign.tries import Tries
from forge.cli.drills.hosting import NoSandbox, RuntimeOptions
from forge.cli.drills.verbs import UseCaseName, verb
from forge.cli.main import COMMANDS
from forge.cli.output.json_option import AsJson
from forge.cli.output.progress import show_progress
from forge.cli.output.terminal import say, say_json, say_rows
from forge.drill.stacks import closing, overview
from forge.drill.stacks.handle import StackHandle
from forge.faults.injection import load_use_case
from forge.incident import preparation
from forge.incident.progress import Progress
from forge.stack.layout import Layout
from forge.usecase.live.loading import has_live, is_live_only, load_live
from forge.usecase.locate import Location, bundled_names, locate
from forge.usecase.schema import DIFFICULTIES

app = typer.Typer()
AnyUseCase = Annotated[str | None, typer.Argument(metavar="[USE_CASE]", show_default=False)]


@verb(app, "doctor")
def doctor(
    hosting: RuntimeOptions,
    use_case: AnyUseCase = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Install nothing, and start nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    from forge.drill import doctor as prerequisites

    location = locate(use_case) if use_case else None
    drills = not (location and is_live_only(location))
    if use_case and drills:
        load_use_case(use_case)
    findings = prerequisites.examine(location, hosting, drills)
    if (
        location
        and drills
        and not (quick or location.bundled)
        and all(it.ok or not it.needed for it in findings)
    ):
        with show_progress() as progress:
            tried = prerequisites.try_stack(load_use_case(location), hosting, progress)
        findings = [it for it in findings if it.ok or it.name != "environment"] + tried
    if location and has_live(location):
        from forge.watch.doctor import examine

        findings += examine(load_live(location))
    ok = all(finding.ok or not finding.needed for finding in findings)
    if as_json:
        say_json({"ok": ok, "checks": [asdict(finding) for finding in findings]})
    else:
        marks = ["ok" if it.ok else "MISSING" if it.needed else "note" for it in findings]
        say_rows([(mark, it.name, it.detail) for mark, it in zip(marks, findings, strict=True)])
    raise typer.Exit(0 if ok else 1)


@verb(app, "menu")
def menu(use_case: AnyUseCase = None, as_json: AsJson = False) -> None:
    verbs = {
        name: line
        for module, own in COMMANDS.items()
        if module.startswith(("drills.", "authoring"))
        for name, line in own.items()
    }
    if not use_case:
        if as_json:
            return say_json({"use_cases": bundled_names(), "verbs": list(verbs)})
        return print(f"Bundled use cases: {', '.join(bundled_names())}. Try `forge menu <name>`.")
    loaded = load_use_case(use_case)
    tried = {id: it for id, it in tries.measured(loaded).items() if it.made}
    scenarios: list[dict[str, Any]] = [
        {
            "id": it.id,
            "title": it.spec.title,
            "difficulty": tried.get(it.id, it.spec).difficulty,
            "tries": tried.get(it.id, Tries()).made,
            "passed": tried.get(it.id, Tries()).passed,
            "kind": it.spec.kind,
            "alert": it.spec.expected.alert,
            "default": it is loaded.default_scenario,
        }
        for it in loaded.scenarios.values()
    ]
    if as_json:
        return say_json({"use_case": loaded.name, "verbs": list(verbs), "scenarios": scenarios})
    print(f"Verbs (forge <verb> {loaded.location.argument}):")
    say_rows(list(verbs.items()), "  ")
    print("\nScenarios (--scenario ID; * is the default):")
    scenarios.sort(key=lambda it: (DIFFICULTIES.index(it["difficulty"]), it["kind"] or ""))
    columns = ["id", "difficulty", *["kind"] * any(it["kind"] for it in scenarios), "title"]
    columns[2:2] = ["passes"] * bool(tried)
    for it in scenarios:
        it["passes"] = f"{tried[it['id']]} passed" if it["tries"] else "not tried"
    rows = [("*" * it["default"], *(it[name] or "" for name in columns)) for it in scenarios]
    return say_rows(rows, " ")


@verb(app, "status")
def status(use_case: UseCaseName, as_json: AsJson = False) -> None:
    with show_progress() as progress:
        found = overview.status(locate(use_case), progress)
    _show_status(found, as_json)
    if (grafana := found.get("grafana")) and not as_json:
        say(f"\nTo see it in Grafana, at {grafana['url']}:\n  {grafana['command']}")


@verb(app, "setup")
def setup(use_case: UseCaseName, as_json: AsJson = False) -> None:
    if is_live_only(location := locate(use_case)):
        _set_up_live(location, as_json)
    with (
        show_progress() as progress,
        StackHandle.claim(load_use_case(use_case), progress) as stack,
    ):
        progress.phase("Set up")
        preparation.repair(stack.use_case, stack.layout, progress)
    if as_json:
        say_json({"use_case": stack.use_case.name, "repository": str(stack.layout.origin)})
    else:
        print(f"{stack.use_case.name} is set up. Next: {stack.hint('e2e')}")


verb(app, "forge-up")(setup)


def _set_up_live(location: Location, as_json: bool) -> NoReturn:
    from forge.watch.production.production import Production

    production = Production(load_live(location))
    with show_progress() as progress, production.standalone_ci(progress) as standalone:
        progress.phase("Run CI on the deployed revision")
        ci = standalone.run(standalone.ci.repository.resolve())
    if as_json:
        say_json({"use_case": location.name, "repository": str(production.clone.path), "ci": ci.ok})
    elif ci.ok:
        then = f"`forge watch {location.argument} --poll --propose-only`"
        print(f"{location.name} is set up, and its CI passes. Next: {then}")
    else:
        say(f"CI is red on the deployed revision: {ci.detail}\n{ci.output}")
    raise typer.Exit(0 if ci.ok else 1)


@verb(app, "up")
def up(
    use_case: UseCaseName,
    hosting: RuntimeOptions,
    no_sandbox: NoSandbox = False,
    as_json: AsJson = False,
) -> None:
    loaded = load_use_case(use_case)
    with show_progress() as progress, StackHandle.claim(loaded, progress) as stack:
        stack.hosting = hosting
        stack.up(confined=not no_sandbox, load=True)
    _show_status(overview.status(loaded.location, Progress()), as_json)


verb(app, "fresh")(up)


@verb(app, "down")
def down(use_case: UseCaseName, as_json: AsJson = False) -> None:
    location = locate(use_case)
    with show_progress() as progress:
        closing.down(Layout.of(location), progress)
        found = overview.status(location, progress)
    _show_status(found, as_json)


def _show_status(found: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return say_json(found)
    if count := found["further_stacks"]:
        stacks = "A stack is" if count == 1 else f"{count} stacks are"
        print(f"{stacks} up for a campaign, certification or program that is still running.")
    if found["state"] == "down":
        return print(found["use_case"] + ("'s own stack is down." if count else " is down."))
    about = f" with {found['scenario_id']}" if found["scenario_id"] else ""
    about += f", run {found['run_id']}" if found["run_id"] else ""
    print(f"{found['use_case']} is {found['state']}{about}.")
    parts = {**found["services"], **{name: found[name] for name in ("prometheus", "alertmanager")}}
    rows = [
        (name, it["url"] + " (not running)" * (not it["running"])) for name, it in parts.items()
    ]
    rows += [("load", found["load"]), ("runtime", found["runtime"])]
    rows += [("sandbox", found["confinement"]), ("logs", found["logs"])]
    for link in found["links"]:
        requests = sum(it["requests"] for it in link["routes"].values())
        crossed = f"{requests} requests" if requests else f"{link['bytes_sent']} bytes"
        rows.append(("link", f"{link['caller']} -> {link['callee']}: {crossed}"))
    if found["alerts"] is None:
        rows.append(("alerts", "unknown: Prometheus does not answer"))
    for alert in found["alerts"] or []:
        exempt = f" (exempt: {alert['exempt']})" if alert["exempt"] else ""
        rows.append(("alert", f"{alert['name']} is {alert['state']}{exempt}"))
    return say_rows(rows, "  ")

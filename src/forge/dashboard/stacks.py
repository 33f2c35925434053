"""Every use case that this home knows, and what its stacks are doing."""

import time
from typing import Any

from forge import home
from forge.agents.work_area import read_submission
from forge.dashboard import actions
from forge.dashboard.archive import NotFound
from forge.dashboard.charts import live_charts
from forge.drill.stacks import overview
from forge.drill.stacks.closing import SLOT, was_killed
from forge.drill.stacks.state import StackState
from forge.errors import ForgeError
from forge.faults.injection import load_use_case
from forge.stack.claims import is_claimed
from forge.stack.layout import Layout
from forge.stack.supervisor import client
from forge.usecase import keys
from forge.usecase.locate import BUNDLED, Location

MEANINGS = {
    "up": "The healthy revision is running.",
    "arming": "A drill is getting ready, and its alert has not fired yet.",
    "regressed": "A fault is in. Whatever the last verdict, a stack stays so until the next drill.",
    "armed": "The fault's alert has fired, and waits for someone to fix it.",
    "running": "A fix is being made or graded.",
}


def locations() -> dict[str, Location]:
    """The bundled ones, those in the home's top folders, and those that were used under it."""
    files = [*BUNDLED.glob("*/stack.toml"), *home.home().glob("*/stack.toml")]
    files += (folder / "stack.toml" for folder in keys.known().values())
    found = {Location(file.parent.resolve()) for file in files if file.is_file()}
    return {it.key: it for it in sorted(found, key=lambda it: (it.name, it.key))}


def location(key: str) -> Location:
    if not (found := locations().get(key)):
        raise NotFound(f"There is no use case {key} under this home.")
    return found


def card(location: Location) -> dict[str, Any]:
    """One use case that is broken must not hide the others."""
    shell = home.shell_command(location.folder)
    found = {"location": location, "stacks": (now := live(location)), "shell_command": shell}
    try:
        use_case = load_use_case(location)
    except ForgeError as error:
        return found | {"scenarios": [], "cheats": [], "chosen": None, "problem": str(error)}
    default = use_case.default_scenario or next(iter(use_case.scenarios.values()), None)
    return found | {
        "scenarios": list(use_case.scenarios),
        "cheats": [(id, path.stem, name) for name, (id, path) in actions.cheats(use_case).items()],
        "chosen": now[0].get("scenario_id") or (default and default.id),
        "problem": "",
    }


def live(location: Location) -> list[dict[str, Any]]:
    """Its own stack, then those of a campaign or certification that are up."""
    further = [it for it in _layouts() if it.folder.name.startswith(f"{location.key}{SLOT}")]
    own, *others = (_look(location, layout) for layout in (Layout.of(location), *further))
    return [own, *(it for it in others if it["state"] != "down")]


def _layouts() -> list[Layout]:
    return [Layout(folder) for folder in sorted((home.state() / "stacks").glob("*"))]


def _look(location: Location, layout: Layout) -> dict[str, Any]:
    worker = layout.folder.name.removeprefix(location.key).removeprefix(SLOT)
    found: dict[str, Any] = {"worker": worker, "charts": [], "problem": "", "offers": []}
    try:
        found |= overview.look(location, layout, StackState.read(layout).in_a_command)
        found["offers"] = _offers(layout, found["state"] != "down") * (not worker)
        if found["state"] != "down" and (supervisor := client.reach(layout)):
            found["charts"] = live_charts(*supervisor.recent_load(), time.time())
    except ForgeError as error:
        found |= {"state": "unknown", "problem": str(error)}
    return found | dict(zip(("badge", "tone", "meaning"), _badge(layout, found), strict=True))


def _offers(layout: Layout, is_up: bool) -> list[str]:
    """What the page may offer, whoever began the command that holds the stack."""
    if layout.claim.exists() and is_claimed(layout.claim):
        awaited = (layout.work_area / "awaited").exists() and not read_submission(layout.work_area)
        return ["stop", *["shell"] * awaited]
    armed = is_up and StackState.read(layout).phase == "armed"
    return ["grade" if read_submission(layout.work_area) else "shell"] * armed


def _badge(layout: Layout, stack: dict[str, Any]) -> tuple[str, str, str]:
    """Its text, its tone, and what it means."""
    if (state := stack["state"]) == "unknown":
        return state, "bad", stack["problem"]
    if was_killed(layout):
        return "interrupted", "bad", "Its command was killed. The next one cleans up."
    if state == "down":
        return state, "plain", "Nothing is running."
    if (phase := StackState.read(layout).phase) not in ("up", "regressed"):
        return phase, "warn", MEANINGS[phase]
    parts = {**stack["services"], **{it: stack[it] for it in ("prometheus", "alertmanager")}}
    if dead := [name for name, it in parts.items() if not it["running"]]:
        if is_claimed(layout.claim):
            return "starting", "warn", f"Not running yet: {', '.join(dead)}."
        return "broken", "bad", f"Not running: {', '.join(dead)}. The step `up` starts it again."
    return phase, "good" if phase == "up" else "warn", MEANINGS[phase]
